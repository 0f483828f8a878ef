// Calls to the JSON API, at addresses relative to the page so that it works behind a path prefix.

const TIMEOUT_MS = 15_000;

/** The broker answered, with an error. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string | number | null>} query Those that are null are left out.
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function get(path, query, signal) {
  // Not the document's own address, since `fetch` refuses one that has a password in it.
  const url = new URL(`api/v1/${path}`, location.origin + location.pathname);
  for (const [name, value] of Object.entries(query)) if (value !== null) url.searchParams.set(name, String(value));
  const reply = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
  if (reply.ok) return reply.json();
  // A proxy's error is not JSON.
  const body = await reply.json().catch(() => null);
  throw new Refusal(reply.status, body?.error ?? `The answer was HTTP ${reply.status}.`);
}

/**
 * @template T
 * @param {Promise<T>} reply
 * @returns {Promise<T | null>}
 */
export function unlessMissing(reply) {
  return reply.catch((error) => {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  });
}
