// The address after `#` holds all that the reader has chosen, so that any view can be shared or reloaded.

/** @import { Content } from "./dom.js" */

/**
 * @template Data
 * @typedef {object} Page
 * @property {string[]} reloadsOn The choices that `load` reads.
 * @property {(route: Route, signal: AbortSignal) => Promise<Data>} load
 * @property {(data: Data, route: Route) => Content} view
 */

export class Route {
  #path;
  #choices;
  #onChoice;

  /**
   * @param {string} hash Such as `#/groups/billing?range=all`.
   * @param {(names: string[]) => void} onChoice
   */
  constructor(hash, onChoice) {
    const [, path, section, name, query] = /^#?(\/?([^/?]*)(?:\/([^?]*))?)\??(.*)$/s.exec(hash) ?? [];
    this.section = section || "groups";
    /** Of a group or topic. It may be empty, so a list has null. */
    this.name = name === undefined ? null : decode(name);
    this.#path = path;
    this.#choices = new URLSearchParams(query);
    this.#onChoice = onChoice;
  }

  /** @param {string} name */
  get(name) {
    return this.#choices.get(name);
  }

  /** @param {string} name */
  count(name) {
    return Number(/^\d{1,9}$/.exec(this.get(name) ?? "")?.[0] ?? 0);
  }

  /** @param {Record<string, string | number | null>} choices Those that are empty, 0 or null are dropped. */
  choose(choices) {
    for (const [name, value] of Object.entries(choices)) {
      if (value) this.#choices.set(name, String(value));
      else this.#choices.delete(name);
    }
    history.replaceState(null, "", `#${this.#path}${this.#choices.size ? `?${this.#choices}` : ""}`);
    this.#onChoice(Object.keys(choices));
  }
}

/**
 * @param {string} section
 * @param {string} name
 */
export function address(section, name) {
  return `#/${section}/${encodeURIComponent(name)}`;
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    // Someone typed a name with a bare `%`.
    return text;
  }
}
