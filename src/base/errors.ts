import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import type { ErrorArea, ErrorCode } from './error-codes.js';
import { conceal } from './secrets.js';

export type { ErrorCode };

/** An error as it crosses threads, where class and extra fields would be lost. */
export interface Failure {
  code: ErrorCode;
  message: string;
  /** The same call may succeed later with no one's help. */
  retryable: boolean;
  /** Such as `ENOSPC`, if a system call is the cause. */
  systemCode?: string;
}

export class PenstockError extends Error implements Failure {
  override readonly name = 'PenstockError';
  readonly retryable: boolean;
  readonly systemCode?: string;

  constructor(
    readonly code: ErrorCode,
    message: string,
    options: { cause?: unknown; retryable?: boolean; systemCode?: string } = {},
  ) {
    super(conceal(message), { cause: options.cause });
    this.retryable = options.retryable ?? false;
    this.systemCode = options.systemCode ?? systemCodeOf(options.cause);
  }

  static from({ code, message, retryable, systemCode }: Failure): PenstockError {
    return new PenstockError(code, message, { retryable, systemCode });
  }
}

/** Makes the errors of one code, whose messages all start with `lead`. */
export function errorMaker(code: ErrorCode, lead = ''): (why: string) => PenstockError {
  return (why) => new PenstockError(code, lead + why);
}

export function messageOf(error: unknown): string {
  return conceal(error instanceof Error ? error.message : String(error));
}

export function toFailure(error: unknown): Failure {
  if (!(error instanceof PenstockError)) {
    return { code: 'system.unexpected', message: messageOf(error), retryable: false };
  }
  const { code, message, retryable, systemCode } = error;
  return { code, message, retryable, ...(systemCode && { systemCode }) };
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof PenstockError && error.code === code;
}

export function isInArea(code: ErrorCode, ...areas: ErrorArea[]): boolean {
  return areas.some((area) => code.startsWith(`${area}.`));
}

/** The code of the system call behind an error, also one from another thread. */
export function systemCodeOf(error: unknown): string | undefined {
  if (error instanceof PenstockError) return error.systemCode;
  return error instanceof Error && 'syscall' in error ? errnoOf(error) : undefined;
}

/** The code of an error from Node, such as `ENOENT`. */
export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

/** The system's own words, such as `permission denied`, without the call and the path. */
export function systemReasonOf(error: unknown): string {
  const { errno = 0 } = error as NodeJS.ErrnoException;
  return shortageOf(error) ?? getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}

const SHORTAGES: Partial<Record<string, string>> = {
  EMFILE:
    "this process has reached its limit on open files (EMFILE); raise it with `ulimit -n`, systemd's LimitNOFILE or Docker's --ulimit nofile",
  ENFILE: 'this machine has reached its limit on open files (ENFILE); raise the sysctl fs.file-max',
  EADDRNOTAVAIL:
    'this machine has no free local port or address (EADDRNOTAVAIL); check its addresses, or widen the sysctl net.ipv4.ip_local_port_range',
  ENOBUFS: 'this machine is out of network buffers (ENOBUFS); give it more memory or less load',
  ENOMEM: 'this machine is out of memory (ENOMEM); give it more, or lower `memory`',
  ENOSPC: 'no space left on device (ENOSPC); free some space or inodes',
  EDQUOT: 'the disk quota is used up (EDQUOT); free some space, or raise the quota',
};

/**
 * What this machine ran out of and how to get more, if that is behind the error or one of its
 * causes. Such a failure is no fault of the peer or the path, and is worth a retry.
 */
export function shortageOf(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  // One error for each address of a host. A machine with no IPv6 fails on some and not on others.
  if (error instanceof AggregateError) {
    const shortages = error.errors.map(shortageOf);
    return shortages.every(Boolean) ? shortages.at(-1) : undefined;
  }
  // The errors of node:os keep the system's code in `info`.
  const info = errnoOf(error) === 'ERR_SYSTEM_ERROR' ? (error as { info?: object }).info : error;
  const { code = '', syscall } = info as NodeJS.ErrnoException;
  const shortage = SHORTAGES[code === 'EAI_MEMORY' ? 'ENOMEM' : code];
  // A resolver that cannot open its own files says that the name is unknown.
  return shortage ?? (syscall === 'getaddrinfo' ? shortageNow() : shortageOf(error.cause));
}

/** As `shortageOf`, for a failure that hides its cause: it tries to open a file. */
export function shortageNow(): string | undefined {
  try {
    closeSync(openSync(devNull, 'r'));
    return undefined;
  } catch (error) {
    return shortageOf(error);
  }
}

/** For a failure whose cause does not matter. */
export function unlessThrown<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
