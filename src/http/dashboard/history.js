// The last quarter of an hour, as this tab saw it. weir gives totals; rates are their differences.

/**
 * @import {Queue} from "./api.js"
 * @typedef {{accepted: number, written: number, pending: number, delayed: number}} Levels accepted and written are rates
 * @typedef {{time: number, queues: Map<string, Levels>}} Sample
 * @typedef {Levels & {time: number}} Point
 */

export const KEPT_MS = 15 * 60_000;
const AVERAGED_MS = 3500; // the counts are up to a second old, which would make a shorter average jump

/** @type {Sample[]} */
const samples = [];
/** @type {{time: number, queues: Map<string, Queue>}[]} */
const recent = [];

/** @type {(change: number, ms: number) => number} */
const perSecond = (change, ms) => (ms > 0 ? (Math.max(change, 0) * 1000) / ms : 0);

/** @type {(now: Queue, before: Queue, elapsedMs: number) => Levels} */
const levelsOf = ({ counts, as_of }, before, elapsedMs) => ({
  accepted: perSecond(counts.accepted - before.counts.accepted, elapsedMs),
  written: perSecond(counts.written - before.counts.written, Date.parse(as_of) - Date.parse(before.as_of)),
  pending: counts.pending,
  delayed: counts.delayed,
});

/** @param {Queue[]} queues */
export function record(queues) {
  const time = Date.now();
  recent.push({ time, queues: new Map(queues.map((queue) => [queue.name, queue])) });
  while (recent.length > 2 && recent[1].time <= time - AVERAGED_MS) recent.shift();
  const [base] = recent;
  const levels = (/** @type {Queue} */ queue) => levelsOf(queue, base.queues.get(queue.name) ?? queue, time - base.time);
  samples.push({ time, queues: new Map(queues.map((queue) => [queue.name, levels(queue)])) });
  while (samples[0].time < time - KEPT_MS) samples.shift();
}

/** @type {(sample: Sample, names: string[]) => Point} */
function total({ time, queues }, names) {
  const point = { time, accepted: 0, written: 0, pending: 0, delayed: 0 };
  for (const name of names)
    for (const [level, value] of Object.entries(queues.get(name) ?? {})) point[/** @type {keyof Levels} */ (level)] += value;
  return point;
}

/** @param {string[]} names of the queues to add up */
export const pointsOf = (names) => samples.map((sample) => total(sample, names));

/** @param {string[]} names */
export const latestOf = (names) => total(samples[samples.length - 1], names);
