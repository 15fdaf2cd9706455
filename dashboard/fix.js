// Fixing one failed row, and finding out what becomes of it. Its job's state covers all rows, so it cannot tell.
import { notify } from "./actions.js";
import { call, get, jobPath, queuePath } from "./api.js";
import { editJson } from "./dialog.js";
import { count, excerpt, messageOf, sentence } from "./format.js";
import { refresh } from "./poll.js";
import { refusalFrom } from "./refusal.js";
import { queueNamed, status } from "./status.js";

/** @import {Counts, FailedRow, FailedRowPage, Job, Queue} from "./openapi.js" */

const PATIENCE_MS = 5000;
const PAUSE_MS = 200;
const ENDS = /** @type {const} */ (["written", "skipped", "expired", "cancelled", "forgotten"]);

/**
 * Gives the last that was loaded, also if time has run out.
 * @template T
 * @param {() => Promise<T>} load
 * @param {(value: T) => unknown} isFinal
 */
async function awaitFinal(load, isFinal) {
  for (const deadline = performance.now() + PATIENCE_MS; ;) {
    const value = await load();
    if (isFinal(value) || performance.now() > deadline) return value;
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
}

/** @type {(job: Job, row: number) => boolean} */
const isRowWaiting = ({ state, waiting_rows }, row) =>
  waiting_rows?.some(([first, last]) => first <= row && row <= last) ?? (state === "queued" || state === "delayed");

/**
 * A row that fails again gets a new, higher id.
 * @type {(queue: string, row: FailedRow) => Promise<FailedRow | undefined>}
 */
async function findNewFailure(queue, { id, job, row, failed_at }) {
  const since = new Date(Date.parse(failed_at) + 1).toISOString();
  for (let cursor = /** @type {?string} */ (`${id}`); cursor;) {
    /** @type {FailedRowPage} */
    const { items, next } = await get(`${queuePath(queue)}/failed`, { job, since, cursor, limit: 1000 });
    const found = items.find((item) => item.row <= row && row < item.row + item.rows);
    if (found) return found;
    cursor = next;
  }
}

/**
 * weir keeps only each queue's totals of how rows end. So this row's end is known only if just one total has
 * grown.
 * @type {(queue: string, before?: Counts) => Promise<{text: string, tone?: string}>}
 */
async function endOf(queue, before) {
  await status.reload();
  const endedBy = status.value && !status.error ? Date.parse(status.value.now) : Infinity;
  const isFresh = (/** @type {Queue} */ { as_of }) => Date.parse(as_of) >= endedBy;
  const after = await awaitFinal(() => get(queuePath(queue)), isFresh);
  const moved = ENDS.filter((end) => before && isFresh(after) && after.counts[end] > before[end]);
  if (moved.length !== 1) {
    const ends = moved.length ? `It was ${moved.join(" or ")}: weir` : "weir";
    return { text: `The row is saved, and is not among the failed. ${ends} does not record how each row ends.` };
  }
  if (moved[0] === "written") return { text: "The row is fixed: it is written." };
  const how = moved[0] === "skipped" ? `skipped, by mode = ${after.mode} or a trigger` : moved[0];
  return { text: `The row is saved, but not written: it was ${how}.`, tone: "warn" };
}

/** @type {(queue: string, row: FailedRow, before?: Counts) => Promise<{text: string, tone?: string, failure?: FailedRow}>} */
async function outcomeOf(queue, row, before) {
  const isFinal = (/** @type {Job} */ job) => !isRowWaiting(job, row.row) || queueNamed(queue)?.state !== "running";
  const job = await awaitFinal(() => get(jobPath(row.job)), isFinal);
  const failure = await findNewFailure(queue, row);
  if (failure) return { text: `The row has failed again: ${failure.detail}`, tone: "bad", failure };
  if (!isRowWaiting(job, row.row)) return endOf(queue, before);
  return {
    text: `The row is saved, and not written yet. ${sentence(job.reason ?? "it is being written")}`,
    tone: "warn",
  };
}

/**
 * Only a worker can tell whether the new text is good, so this waits a little for it.
 * @type {(queue: string, row: FailedRow) => void}
 */
export function fix(queue, row) {
  const path = `${queuePath(queue)}/failed`;
  /** @type {Counts | undefined} */
  let before;
  let mayBeSaved = false;

  /** A row that was saved is no longer among the failed ones. @param {string} body */
  async function save(body) {
    if (!mayBeSaved) before = queueNamed(queue)?.counts;
    try {
      await call("PUT", `${path}/${row.id}`, { body });
    } catch (error) {
      const { problem, message } = refusalFrom(error);
      if (problem && !(mayBeSaved && problem.status === 404)) throw error;
      mayBeSaved = true;
      const left = await get(path, { id: row.id }).catch(() => null);
      if (left?.items.length !== 0) throw new Error(`${message} The row may be saved. Save it again: that is safe.`);
    }
  }

  const title = `Fix row ${count(row.row)} of job ${row.name ?? row.job}`;
  const explanation = sentence(excerpt(row.detail, 400));
  const wording = { title, explanation, label: "The row", text: row.payload, verb: "Save and retry" };
  editJson(`fix ${queue} ${row.id}`, wording, async (body) => {
    await save(body);
    const { text, tone, failure } = await outcomeOf(queue, row, before).catch((error) => ({
      text: `The row is saved, but what became of it is not known. ${messageOf(error)}`,
      tone: "warn",
      failure: undefined,
    }));
    void refresh();
    if (failure?.rows !== 1) return notify(text, tone);
    [row, mayBeSaved] = [failure, false];
    throw new Error(text);
  });
}
