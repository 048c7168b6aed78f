import { PenstockError, type ErrorCode } from './errors.js';

/** Where in a pipeline's settings a mistake is. */
export interface SettingPlace {
  path: readonly PropertyKey[];
  /** In the setting's text. */
  offset?: number | undefined;
}

/** A mistake that planning finds. Whoever knows the config's file adds the line and column. */
export class SettingError extends PenstockError {
  constructor(
    code: ErrorCode,
    message: string,
    readonly place: SettingPlace,
    cause?: unknown,
  ) {
    super(code, message, { cause });
  }
}

/** The place of an error that came from inside the setting at `path`. */
export function placeUnder(path: SettingPlace['path'], error: PenstockError): SettingPlace {
  const inner = error instanceof SettingError ? error.place : undefined;
  return { path: [...path, ...(inner?.path ?? [])], offset: inner?.offset };
}

/** Places what `compile` throws in the setting at `path`. */
export function inSetting<Result>(path: SettingPlace['path'], compile: () => Result): Result {
  try {
    return compile();
  } catch (cause) {
    if (!(cause instanceof PenstockError)) throw cause;
    throw new SettingError(cause.code, cause.message, placeUnder(path, cause), cause);
  }
}
