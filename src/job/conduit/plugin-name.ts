/** Conduit's `[builtin:|standalone:|any:]name[@version]`, taken apart. */
export function parsePluginName(text: string): Record<'kind' | 'name' | 'version', string> {
  const [, kind = 'any', name = '', version = 'latest'] =
    /^(?:(builtin|standalone|any):)?([^@]*)(?:@(.*))?$/s.exec(text) ?? [];
  return { kind, name, version };
}
