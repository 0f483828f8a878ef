// A member of a classic group, on the bare protocol: no library for Node sends reasons, or lets any text be an id.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";

const APIS = { commit: [8, 8], join: [11, 8], leave: [13, 5], sync: [14, 4] };
const MEMBER_ID_REQUIRED = 79;
/** No test lasts as long, so nobody needs to heartbeat. */
const SESSION_MS = 1_800_000;
/** Null, or an empty list of tagged fields. */
const NONE = Buffer.of(0);

/** @typedef {Buffer | Field[]} Field */
/** @type {(...fields: Field[]) => Buffer} */
const pack = (...fields) => Buffer.concat(fields.flat(Infinity));
/** @type {(size: number, value: number) => Buffer} */
const int = (size, value) => Buffer.from(new BigInt64Array([BigInt(value)]).buffer, 0, size).reverse();
/** @type {(value: number) => Field} */
const varint = (value) => (value < 128 ? Buffer.of(value) : [Buffer.of((value & 127) | 128), varint(value >> 7)]);
/** @type {(content: string | Buffer) => Field} */
const compact = (content) => [varint(Buffer.byteLength(content) + 1), Buffer.from(content)];
/** @type {(items: Field[]) => Field} */
const structs = (items) => [varint(items.length + 1), items.map((item) => [item, NONE])];
/** @type {(text: string) => Field} */
const string = (text) => [int(2, Buffer.byteLength(text)), Buffer.from(text)];
/** @type {(items: Field[]) => Field} */
const array = (items) => [int(4, items.length), items];

/** @type {(topic: string, partitions: number[]) => Buffer} */
export const assignment = (topic, partitions) =>
  pack(int(2, 0), array([[string(topic), array(partitions.map((number) => int(4, number)))]]), int(4, -1));

export class Member {
  id = "";
  generation = -1;
  isLeader = false;
  #socket;
  #chunks;
  #clientId;
  #group;
  #instanceId;

  /**
   * @param {{ bootstrap: string }} kohort
   * @param {string} group
   * @param {string} clientId
   * @param {string} [instanceId]
   */
  constructor({ bootstrap }, group, clientId, instanceId) {
    const { hostname, port } = new URL(`tcp://${bootstrap}`);
    this.#socket = connect(Number(port), hostname);
    this.#chunks = this.#socket[Symbol.asyncIterator]();
    // The broker's end closes it.
    this.#socket.on("error", () => {});
    this.#clientId = clientId;
    this.#group = group;
    this.#instanceId = instanceId === undefined ? NONE : compact(instanceId);
  }

  /**
   * @param {string} topic
   * @param {string} [reason]
   */
  async join(topic, reason = "") {
    const protocols = structs([[compact("range"), compact(pack(int(2, 0), array([string(topic)]), int(4, -1)))]]);
    const timeouts = [int(4, SESSION_MS), int(4, SESSION_MS)];
    const self = [compact(this.id), this.#instanceId];
    const body = [compact(this.#group), timeouts, self, compact("consumer"), protocols, compact(reason)];
    const reply = await this.#call(APIS.join, body);
    const [, , leader, id] = strings(reply.subarray(6));
    this.id = id;
    if (reply.readInt16BE() === MEMBER_ID_REQUIRED) return this.join(topic, reason);
    assert.equal(reply.readInt16BE(), 0);
    this.generation = reply.readInt32BE(2);
    this.isLeader = leader === id;
  }

  /** @param {[Member, Buffer][]} shares */
  async sync(shares) {
    const list = structs(shares.map(([member, share]) => [compact(member.id), compact(share)]));
    assert.equal((await this.#call(APIS.sync, [this.#credentials(), list])).readInt16BE(), 0);
  }

  /**
   * Without a join, it commits as a client that assigns itself.
   * @param {string} topic
   * @param {number} partition
   * @param {number} offset
   * @param {string} [group]
   */
  async commit(topic, partition, offset, group) {
    const offsets = structs([[compact(topic), structs([[int(4, partition), int(8, offset), int(4, -1), NONE]])]]);
    const reply = await this.#call(APIS.commit, [this.#credentials(group), offsets]);
    return reply.readInt16BE(reply.length - 5);
  }

  /** @param {string} reason */
  async leave(reason) {
    const body = [compact(this.#group), structs([[compact(this.id), this.#instanceId, compact(reason)]])];
    assert.equal((await this.#call(APIS.leave, body)).readInt16BE(), 0);
  }

  #credentials(group = this.#group) {
    return [compact(group), int(4, this.generation), compact(this.id), this.#instanceId];
  }

  /**
   * Gives the reply from after its throttle time.
   * @param {number[]} api
   * @param {Field} body
   */
  async #call([key, version], body) {
    if (this.#socket.connecting) await once(this.#socket, "connect");
    const request = pack(int(2, key), int(2, version), int(4, 0), string(this.#clientId), NONE, body, NONE);
    this.#socket.write(pack(int(4, request.length), request));
    let reply = Buffer.of();
    while (reply.length < 4 || reply.length < 4 + reply.readInt32BE()) {
      reply = pack(reply, (await this.#chunks.next()).value);
    }
    return reply.subarray(13);
  }
}

/** @param {Buffer} bytes Reads the compact strings at their start. */
function* strings(bytes) {
  for (let at = 0; ;) {
    let size = 0;
    for (let shift = 0; shift === 0 || bytes[at - 1] > 127; shift += 7) size |= (bytes[at++] & 127) << shift;
    yield bytes.toString("utf8", at, (at += Math.max(size - 1, 0)));
  }
}

/**
 * Makes a group of one member.
 * @param {Member} member
 * @param {string} topic
 * @param {number[]} partitions
 * @param {string} [reason]
 */
export async function settle(member, topic, partitions, reason) {
  await member.join(topic, reason);
  await member.sync([[member, assignment(topic, partitions)]]);
  return member;
}
