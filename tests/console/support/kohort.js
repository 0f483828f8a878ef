// A real `kohort` as a process, on free ports.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import kafkajs from "kafkajs";

export const BINARY = process.env.KOHORT ?? fileURLToPath(new URL("../../../target/debug/kohort", import.meta.url));

/** @typedef {{ bootstrap: string, url: string, output: string[], stop: () => Promise<number | null> }} Kohort */

/** @type {Kohort["stop"][]} */
const stops = [];
after(() => Promise.all(stops.map((stop) => stop())));

/**
 * It is stopped after the file's last test, at the latest.
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 * @returns {Promise<Kohort>}
 */
export function start(args, env = {}) {
  const child = spawn(BINARY, args, { env: { ...process.env, ...env } });
  const closed = once(child, "close");
  const stop = async () => {
    child.kill("SIGINT");
    return (await closed)[0];
  };
  stops.push(stop);
  /** @type {string[]} */
  const output = [];
  return new Promise((resolve, reject) => {
    let bootstrap, url;
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        output.push(line);
        bootstrap ??= /bootstrap\.servers=(\S+)/.exec(line)?.[1];
        url ??= /https?:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0];
        if (bootstrap && url) resolve({ bootstrap, url, output, stop });
      });
    }
    closed.then(() => reject(new Error(`kohort ended:\n${output.join("\n")}`)), reject);
  });
}

/**
 * @param {string[]} topics As `NAME:PARTITIONS`.
 * @param {string[]} settings As `KEY=VALUE`.
 */
export function serve(topics, settings = []) {
  const overrides = ["kohort.http.listener=127.0.0.1:0", ...settings].flatMap((setting) => ["--override", setting]);
  return start(["serve", "--ephemeral", "--port", "0", ...overrides, ...topics.flatMap((topic) => ["--topic", topic])]);
}

/** @param {Kohort} kohort */
export function client({ bootstrap }) {
  // A request must not time out on a starved machine, as its retry would write its records twice.
  return new kafkajs.Kafka({
    brokers: [bootstrap],
    enforceRequestTimeout: false,
    connectionTimeout: 60_000,
    logLevel: kafkajs.logLevel.NOTHING,
  });
}

/**
 * @param {Kohort} kohort
 * @param {string} topic
 * @param {kafkajs.Message[]} messages
 */
export async function produce(kohort, topic, messages) {
  const producer = client(kohort).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  await producer.send({ topic, messages }).finally(() => producer.disconnect());
}
