
// One run's events, operations and faults, as items that can be drawn, picked and put into words.

/** @typedef {{id: ?number, time: number, lane: string, kind: string, cause: ?number, words: string, is_causal: boolean}} Happening */
/** @typedef {{lanes: string[], start: number, end: ?number, kind: string, words: string, label?: string, is_witnessed: boolean, is_causal: boolean}} Span */
/** @typedef {{events: Happening[], operations: Span[], faults: Span[], earlier_events?: number, broken_at?: ?number, causal_root?: ?string}} Recorded */
/** An item's key names it in links.
 * @typedef {{key: string, time: number, lanes: string[], is_causal: boolean, event?: Happening, operation?: Span, fault?: Span}} Item */

const OUTCOMES = { ok: "acknowledged", failed: "failed", unknown: "outcome unknown" };
const KINDS = {
  send: "Sent", deliver: "Arrived", lose: "Lost", write: "Written, not yet durable", sync: "Synced", damage: "Disk damage",
  life: "Start or stop", log: "Log line", socket: "Socket", signal: "Signal", clock: "Clock",
};

class Run {
  /** @param {Recorded} recorded @param {string} prefix Sets its keys apart from another run's. */
  constructor(recorded, prefix) {
    const { events, operations, faults } = recorded;
    let logs = 0;
    /** @type {(name: string, span: Span) => Omit<Item, "event">} */
    const spanning = (name, { start, lanes, is_causal }) => ({ key: prefix + name, time: start, lanes, is_causal });
    /** @type {Item[]} */
    this.items = [
      ...faults.map((fault, at) => ({ ...spanning(`fault-${at}`, fault), fault })),
      ...operations.map((operation, at) => ({ ...spanning(`operation-${at}`, operation), operation })),
      ...events.map((event) => {
        const key = prefix + (event.id === null ? `log-${logs++}` : `event-${event.id}`);
        return { key, time: event.time, lanes: [event.lane], is_causal: event.is_causal, event };
      }),
    ].sort((a, b) => a.time - b.time);
    this.isPassing = prefix !== "";
    this.clients = operations.flatMap(({ lanes }) => lanes);
    this.times = [...events.map(({ time }) => time), ...[...operations, ...faults].flatMap(({ start, end }) => [start, end ?? start])];
    this.byId = new Map(events.filter(({ id }) => id !== null).map((event) => [event.id, event]));
    /** What became of each message, by the id of its sending. @type {Map<number, Happening[]>} */
    this.fates = new Map();
    for (const event of events.filter(({ cause }) => cause !== null)) {
      this.fates.set(event.cause, [...(this.fates.get(event.cause) ?? []), event]);
    }
  }

  /** A heading, and then lines. @param {Item} item @returns {string[]} */
  explain({ event, operation, fault, time, lanes }) {
    const where = `${lanes.join(", ")} at ${seconds(time)}${this.isPassing ? ", in the passing run" : ""}`;
    if (!event) {
      const { end, words, kind, is_witnessed } = operation ?? fault;
      const heading = operation ? `Operation, ${OUTCOMES[kind]}${is_witnessed ? ", in the witness" : ""}` : "Fault";
      return [heading, where, words, end === null ? "It had not ended when the run did." : `It ended at ${seconds(end)}.`];
    }
    const cause = this.byId.get(event.cause);
    const origin = cause ? [`Sent at ${seconds(cause.time)} by ${cause.lane}: ${cause.words}`] : [];
    const fates = (this.fates.get(event.id) ?? []).slice(0, 4).map(({ kind, time, lane, words }) =>
      kind === "lose" ? `Lost at ${seconds(time)}: ${words}` : `Reached ${lane} at ${seconds(time)}.`);
    return [KINDS[event.kind] ?? event.kind, where, event.words, ...origin, ...fates];
  }
}
