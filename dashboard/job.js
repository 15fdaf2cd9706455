// A job's own page, with cancel and release.
import { button, change, form } from "./actions.js";
import { get, jobPath } from "./api.js";
import { confirmed } from "./dialog.js";
import { html } from "./dom.js";
import { failedPanel } from "./failed.js";
import { count, dateAndTime, relativeTime } from "./format.js";
import { Poll } from "./poll.js";
import { may } from "./status.js";
import { badge, facts, field, heading, jobLink, loaded, panel, queueLink } from "./widgets.js";

/** @import {Job, JobState} from "./openapi.js" */

/** @type {Record<JobState, string>} */
export const STATE_TONES = {
  queued: "busy",
  delayed: "delayed",
  done: "good",
  partial: "warn",
  failed: "bad",
  expired: "warn",
  cancelled: "",
  duplicate: "",
};

/** @type {(state: JobState) => HTMLElement} */
export const jobBadge = (state) => badge(state, STATE_TONES[state]);

/** @type {(job: {state: string}) => boolean} */
export const isWaiting = ({ state }) => state === "queued" || state === "delayed";

/** @param {string} id */
async function cancel(id) {
  if (!(await confirmed("Cancel this job?", "Its rows will never be written.", "Cancel the job"))) return;
  await change("DELETE", jobPath(id));
  return "The job is cancelled.";
}

/** @type {(id: string, delay: string) => Promise<string>} */
async function release(id, delay) {
  await change("POST", `${jobPath(id)}/release`, { query: { delay } });
  return Number(delay) ? `The job runs in ${delay} s.` : "The job runs now.";
}

/** @param {string} id */
const controls = (id) =>
  form(
    { class: "fields" },
    ({ delay }) => release(id, delay),
    html(
      "div",
      { class: "inline" },
      field(
        "Run after, in seconds",
        html("input", { name: "delay", type: "number", min: 0, value: 0, required: true }),
      ),
      html("button", { class: "primary" }, "Release"),
      button("Cancel the job", () => cancel(id), { class: "danger" }),
    ),
  );

/** @param {Job} job */
const details = (job) => [
  facts({
    State: jobBadge(job.state),
    Queue: queueLink(job.queue),
    Name: job.name,
    Rows: job.rows !== undefined && count(job.rows),
    "Failed rows": Boolean(job.failed) && count(job.failed),
    Due: job.run_at && `${dateAndTime(job.run_at)} (${relativeTime(job.run_at)})`,
    Group: job.group,
    "Duplicate of": job.duplicate_of && jobLink(job.duplicate_of),
  }),
  may("control") && isWaiting(job) && controls(job.id),
];

/** @type {(id: string) => import("./widgets.js").Page} */
export function jobPage(id) {
  /** @type {Poll<Job>} */
  const poll = new Poll(() => get(jobPath(id)), 1000);
  /** @type {import("./widgets.js").View | undefined} */
  let failed;

  function view() {
    const job = poll.read();
    if (job?.failed) failed ??= failedPanel(job.queue, id);
    return [
      heading("Job", html("p", { class: "quiet" }, id)),
      panel({ id: "job", title: "Details" }, loaded(poll, details)),
      failed?.(),
    ].flat();
  }

  return { title: "Job", view };
}
