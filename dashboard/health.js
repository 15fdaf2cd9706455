// What is wrong with each queue: its marks, and the reasons for them.
import { html } from "./dom.js";
import { attemptFailed, count, counted, duration, excerpt, percent, relativeTime, sentence } from "./format.js";
import { isLive, now, outage } from "./status.js";
import { badge, jobLink } from "./widgets.js";

/**
 * @import {Child} from "./dom.js"
 * @import {Queue, Refusals, Retrying} from "./openapi.js"
 */

const UNAVAILABLE = 503;
/** A full queue takes a request whenever a batch has made room, so one look at it says little. */
const REFUSING_MS = 20_000;
const FAILING_MS = 600_000;
const FAILING_SHARE = 0.1;
/** A healthy queue gathers rows for two seconds at most. */
const BEHIND_SECONDS = 10;

/** @type {(moment: string, ms: number) => boolean} */
const isWithin = (moment, ms) => now() - Date.parse(moment) < ms;

/** Why good requests are turned away, by this process or lately by any. @type {(queue: Queue) => string | undefined} */
export const refusalOf = ({ configured, refusal, refused }) =>
  (configured && refusal) ||
  refused.find(({ status, last_at }) => status === UNAVAILABLE && isWithin(last_at, REFUSING_MS))?.detail;

/** Whether a row failed in the last ten minutes, or only failures have happened. @type {(queue: Queue) => boolean} */
const hasFailedLately = ({ last_failure, counts }) =>
  Boolean(last_failure && (isWithin(last_failure.at, FAILING_MS) || counts.written + counts.skipped === 0));

/** 0 for a queue that just has a few bad rows. @type {(queue: Queue) => number} */
function failingShare(queue) {
  const share = queue.last_failure?.share ?? 0;
  return share >= FAILING_SHARE && hasFailedLately(queue) ? share : 0;
}

/** @type {(queue: Queue) => boolean} */
const isBehind = ({ state, oldest_age }) => state === "running" && oldest_age >= BEHIND_SECONDS;

/** An outage of PostgreSQL is every queue's reason, and has a banner. @type {(queue: Queue) => ?string} */
const ownReason = ({ reason }) => (reason === outage() ? null : reason);

/** @type {{label: string, tone: string, holds: (queue: Queue) => unknown}[]} worst first */
export const TROUBLES = [
  { label: "refusing", tone: "bad", holds: refusalOf },
  { label: "dropping", tone: "bad", holds: ({ dropping }) => dropping },
  { label: "blocked", tone: "bad", holds: (queue) => queue.state === "blocked" && queue.target && ownReason(queue) },
  { label: "failing", tone: "bad", holds: (queue) => isLive() && failingShare(queue) },
  { label: "behind", tone: "warn", holds: (queue) => isLive() && isBehind(queue) },
  { label: "retrying", tone: "warn", holds: ({ retrying }) => isLive() && retrying },
  { label: "paused", tone: "warn", holds: ({ state }) => state === "paused" },
  { label: "removed", tone: "warn", holds: ({ target }) => !target },
  { label: "warning", tone: "warn", holds: ({ warnings }) => warnings.length },
  { label: "unknown", tone: "", holds: (queue) => !queue.counted || (!isLive() && !outage()) },
  { label: "waiting", tone: "warn", holds: (queue) => outage() && queue.counted && queue.state !== "paused" },
];

/** Lower is worse. Those that fail are ranked by their share, in steps so that they keep their places. @param {Queue} queue */
export function troubleRank(queue) {
  const rank = TROUBLES.findIndex(({ holds }) => holds(queue));
  return rank >= 0 ? rank - Math.round(5 * failingShare(queue)) / 10 : TROUBLES.length + (queue.counts.failed ? 0 : 1);
}

/** @type {(queue: Queue) => {label: string, tone: string}[]} */
export function statesOf(queue) {
  const troubles = TROUBLES.filter(({ holds }) => holds(queue));
  return troubles.length ? troubles : [{ label: "running", tone: "good" }];
}

/** @type {(queue: Queue) => Child} */
export const stateBadges = (queue) =>
  html("span", { class: "badges" }, ...statesOf(queue).map(({ label, tone }) => badge(label, tone)));

/** @type {(refusals: Refusals) => string} */
const tally = ({ count, status, last_at }) =>
  `${counted(count, "request")} got ${status} in the last minute, the last ${relativeTime(last_at)}`;

/** @type {(retrying: Retrying, state: Queue["state"]) => string} */
function describeRetries(retrying, state) {
  const { rows, more, run_at } = retrying;
  const subject = more ? `${count(rows)} or more rows wait` : `${counted(rows, "row")} wait${rows === 1 ? "s" : ""}`;
  const isDue = Date.parse(run_at) - now() < 2000;
  const when = !isDue ? relativeTime(run_at) : state === "running" ? "now" : "once the queue runs";
  return `${subject} for a retry, due ${when}. ${attemptFailed(retrying)}: `;
}

/**
 * @param {Queue} queue
 * @param {number} [maxLength] of weir's messages. With it, wrong requests and a few bad rows are left out
 * @returns {Child[]}
 */
export function explanations(queue, maxLength = Infinity) {
  const { refused, dropping, last_failure: failure, retrying, counts } = queue;
  const reason = ownReason(queue);
  /** @type {(tone: string, lead: string, message: string, after?: Child) => Child} */
  const explain = (tone, lead, message, after) =>
    html("p", { class: `callout ${tone}` }, sentence(lead + excerpt(message, maxLength)), after && " ", after);
  const seeJob = (/** @type {{job: string}} */ { job }) => jobLink(job, "See the job");
  const unavailable = refused.find(({ status }) => status === UNAVAILABLE);
  const why = refusalOf(queue);
  const isBrief = maxLength < Infinity;
  const share = failingShare(queue);
  const failed = share ? `${percent(share)} of the latest rows failed, the last` : "A row failed";
  const lesser = isBrief ? [] : refused.filter((each) => !why || each !== unavailable);
  return [
    why && explain("bad", "Requests are refused: ", why, unavailable && `${tally(unavailable)}.`),
    dropping && explain("bad", "The queue is full, and drops new rows: ", `${count(counts.dropped)} so far`),
    reason && explain(queue.target ? "bad" : "warn", "", reason),
    failure &&
      (share > 0 || (!isBrief && hasFailedLately(queue))) &&
      explain(share ? "bad" : "warn", `${failed} ${relativeTime(failure.at)}: `, failure.detail, seeJob(failure)),
    isLive() && isBehind(queue) && explain("warn", "The oldest row has waited for ", duration(queue.oldest_age)),
    isLive() && retrying && explain("warn", describeRetries(retrying, queue.state), retrying.detail, seeJob(retrying)),
    ...queue.warnings.map((warning) => explain("warn", "", warning)),
    ...lesser.map((each) => explain("warn", `${tally(each)}: `, each.detail)),
  ];
}
