// Runs a task over and over while the tab is visible, never two at once.

const INTERVAL_MS = 1000;
/** A slow answer is asked for less often, so that an open tab takes little of the broker's time. */
const REST_PER_WORK = 5;
const LONGEST_INTERVAL_MS = 10_000;

export class Poller {
  isPaused = false;
  #task;
  #timer = 0;
  #isDue = false;
  /** @type {AbortController | null} */
  #running = null;

  /** @param {(signal: AbortSignal) => Promise<void>} task */
  constructor(task) {
    this.#task = task;
    document.addEventListener("visibilitychange", () => this.#tick());
  }

  /** Runs the task now, even if paused, or as soon as the run under way has ended. */
  async refresh() {
    clearTimeout(this.#timer);
    this.#isDue = this.#running !== null;
    if (this.#isDue) return;
    this.#running = new AbortController();
    const started = performance.now();
    try {
      await this.#task(this.#running.signal);
    } finally {
      this.#running = null;
      const restMs = Math.min(
        Math.max(INTERVAL_MS, (performance.now() - started) * REST_PER_WORK),
        LONGEST_INTERVAL_MS,
      );
      if (this.#isDue) this.refresh();
      else this.#timer = setTimeout(() => this.#tick(), restMs);
    }
  }

  /** Gives up the run under way, and starts another. */
  restart() {
    this.#running?.abort();
    this.refresh();
  }

  #tick() {
    if (!this.isPaused && !document.hidden) this.refresh();
  }
}
