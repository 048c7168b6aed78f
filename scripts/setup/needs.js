// What the system must provide. `apt` and `rpm` name the packages. A need with a `without` is
// optional, and says what is lost. `feature` is librdkafka's name for what a header adds to it.
import { existsSync } from 'node:fs';
import { machine } from 'node:os';
import { attempt, isOnPath } from './shell.js';

const succeeds = async (...command) => (await attempt(...command)).ok;

const header = (name) => () =>
  succeeds(process.env.CC ?? 'cc', ['-E', '-include', name, '-o', '/dev/null', '-xc', '/dev/null']);

const library = (name) => async () =>
  process.platform !== 'linux' || (await attempt('/sbin/ldconfig', ['-p'])).output.includes(name);

const saslModule = (name) => () =>
  process.platform !== 'linux' ||
  [`lib/${machine()}-linux-gnu`, 'lib64', 'lib'].some((lib) =>
    existsSync(`/usr/${lib}/sasl2/${name}`),
  );

export const BUILD_NEEDS = [
  {
    name: 'a C++ compiler',
    isMet: () => Boolean(process.env.CXX) || isOnPath('c++') || isOnPath('g++'),
    apt: 'g++',
    rpm: 'gcc-c++',
    onlyToBuild: true,
  },
  { name: 'make', isMet: () => isOnPath('make'), apt: 'make', rpm: 'make', onlyToBuild: true },
  {
    name: 'Python 3',
    isMet: () => isOnPath('python3'),
    apt: 'python3',
    rpm: 'python3',
    onlyToBuild: true,
  },
  {
    name: 'the OpenSSL headers',
    isMet: header('openssl/ssl.h'),
    apt: 'libssl-dev',
    rpm: 'openssl-devel',
    feature: 'ssl',
    without: 'brokers cannot be reached over TLS or with SCRAM',
  },
  {
    name: 'the zlib headers',
    isMet: header('zlib.h'),
    apt: 'zlib1g-dev',
    rpm: 'zlib-devel',
    feature: 'gzip',
    without: 'gzip topics cannot be read',
  },
  {
    name: 'the zstd headers',
    isMet: header('zstd.h'),
    apt: 'libzstd-dev',
    rpm: 'libzstd-devel',
    feature: 'zstd',
    without: 'zstd topics cannot be read',
  },
  {
    name: 'the libcurl headers',
    isMet: header('curl/curl.h'),
    apt: 'libcurl4-openssl-dev',
    rpm: 'libcurl-devel',
    feature: 'oidc',
    without: 'brokers cannot be reached with OIDC',
  },
  {
    name: 'the Cyrus SASL headers',
    isMet: header('sasl/sasl.h'),
    apt: 'libsasl2-dev',
    rpm: 'cyrus-sasl-devel',
    feature: 'sasl_gssapi',
    without: 'brokers cannot be reached with Kerberos',
  },
  {
    name: "Cyrus SASL's GSSAPI module",
    isMet: saslModule('libgssapiv2.so'),
    apt: 'libsasl2-modules-gssapi-mit',
    rpm: 'cyrus-sasl-gssapi',
    without: 'brokers cannot be reached with Kerberos',
  },
  {
    name: 'kinit',
    isMet: () => isOnPath('kinit'),
    apt: 'krb5-user',
    rpm: 'krb5-workstation',
    without: 'a Kerberos keytab cannot be used',
  },
  {
    name: 'liblz4',
    isMet: library('liblz4.so.1'),
    apt: 'liblz4-1',
    rpm: 'lz4-libs',
    without: 'lz4 is slower',
  },
  {
    name: 'ISA-L',
    isMet: library('libisal.so.2'),
    apt: 'libisal2',
    rpm: 'isa-l',
    without: 'gzip and checksums are slower',
  },
];

export const BUNDLE_NEEDS = [
  { name: 'patchelf', isMet: () => isOnPath('patchelf'), apt: 'patchelf', rpm: 'patchelf' },
];

export const JAVA_NEEDS = [
  {
    name: 'a JDK (17 or later)',
    isMet: () => isOnPath('javac'),
    apt: 'default-jdk-headless',
    rpm: 'java-17-openjdk-devel',
  },
  { name: 'Maven', isMet: () => isOnPath('mvn'), apt: 'maven', rpm: 'maven' },
  {
    name: 'a Kerberos KDC',
    isMet: () => existsSync('/usr/sbin/krb5kdc'),
    apt: 'krb5-kdc',
    rpm: 'krb5-server',
    without: 'the tests of Kerberos fail',
  },
  {
    name: 'kadmin.local',
    isMet: () => existsSync('/usr/sbin/kadmin.local'),
    apt: 'krb5-admin-server',
    rpm: 'krb5-server',
    without: 'the tests of Kerberos fail',
  },
];

export const PEER_NEEDS = [
  {
    name: 'Prometheus',
    isMet: () => isOnPath('promtool'),
    apt: 'prometheus',
    rpm: 'golang-github-prometheus',
  },
  {
    name: 'systemd-analyze',
    isMet: () => isOnPath('systemd-analyze'),
    apt: 'systemd',
    rpm: 'systemd',
  },
  {
    name: "Python's venv",
    isMet: () => succeeds('python3', ['-c', 'import ensurepip']),
    apt: 'python3-venv',
    rpm: 'python3-pip',
  },
];
