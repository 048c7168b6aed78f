/** Runs a limited number of tasks at once, and the rest in order of arrival. */
export class Turnstile {
  private readonly waiting: (() => void)[] = [];

  constructor(private vacancies: number) {}

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.vacancies > 0) this.vacancies--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.vacancies++;
    }
  }
}
