// Lists of jobs: the page that searches them, and a queue's panel of those that wait.
import { form } from "./actions.js";
import { keep, kept, madeFrom } from "./address.js";
import { get, queryString } from "./api.js";
import { html } from "./dom.js";
import { count, counted, relativeTime } from "./format.js";
import { isHeldByQueue, jobBadge, STATE_TONES, whyWaiting } from "./job.js";
import { firstPageOf, PagedList } from "./pager.js";
import { queueNamed, queues } from "./status.js";
import { AS_TYPED, field, heading, jobLink, note, panel, queueLink, select, table, titled } from "./widgets.js";

/**
 * @import {Query} from "./api.js"
 * @import {Job, JobPage} from "./openapi.js"
 * @import {Column, Page, View} from "./widgets.js"
 */

const FILTERS = ["queue", "state", "name", "key"];
const LISTED = "A job that has simply succeeded is listed only if it has a name, key, group or callback.";
const UNREAD =
  "Until a worker reads a job, it is listed only by the process that took it, if at all, and its key does not find it. " +
  "Its id always does.";
const MAX_NAMED_QUEUES = 5;

/** @type {Column<Job>[]} */
const COLUMNS = [
  { title: "Job", cell: ({ id, name }) => titled(jobLink(id, name), name && id) },
  { title: "State", cell: jobBadge },
  { title: "Queue", cell: ({ queue }) => queueLink(queue) },
  { title: "Rows", kind: "number", cell: ({ rows }) => count(rows) },
  { title: "Failed", kind: "number", cell: ({ failed }) => count(failed ?? 0) },
  { title: "Accepted", kind: "number", cell: ({ accepted_at }) => relativeTime(accepted_at) },
  { title: "Due", kind: "number", cell: ({ run_at }) => relativeTime(run_at) },
];

/** No worker reads the jobs of these queues, so they have no record. @param {Query[string]} name none for all */
const unreadBacklogs = (name) =>
  queues()
    .filter((queue) => (!name || queue.name === name) && queue.state !== "running")
    .filter(({ counts }) => counts.pending + counts.delayed);

/** @type {(name: Query[string]) => HTMLElement[]} */
function backlogNotes(name) {
  const backlogs = unreadBacklogs(name);
  if (!backlogs.length) return [];
  const named = backlogs
    .slice(0, MAX_NAMED_QUEUES)
    .flatMap(({ name, state, counts }) => [
      queueLink(name),
      ` is ${state}, with ${counted(counts.pending + counts.delayed, "row")} waiting. `,
    ]);
  const others = backlogs.length - MAX_NAMED_QUEUES;
  return [note(...named, others > 0 && `So ${others === 1 ? "is" : "are"} ${counted(others, "other")}. `, UNREAD)];
}

/** Why the job waits, unless the note above the list says so. @param {Job} job */
function ownTrouble(job) {
  const isNoted = isHeldByQueue(job) && queueNamed(job.queue)?.state !== "running";
  return [whyWaiting(isNoted ? { ...job, reason: undefined } : job)];
}

/** @type {(job: Job) => string} */
const idOf = ({ id }) => id;

/** @type {(filters: Query, none: string) => View} */
function jobList(filters, none) {
  /** @type {PagedList<JobPage>} */
  const list = new PagedList("jobs", (paging) => get("v1/jobs", { ...filters, ...paging }));
  const columns = COLUMNS.filter(({ title }) => title !== "Queue" || !filters.queue);
  /** @type {(page: JobPage) => HTMLElement} */
  const view = ({ items }) =>
    table(columns, list.steady(items, idOf), {
      key: idOf,
      none: unreadBacklogs(filters.queue).length ? "This process knows of no such job." : none,
      below: ownTrouble,
    });
  return () => [...backlogNotes(filters.queue), list.show(view)].flat();
}

/** @type {(queue: string) => View} */
export function waitingJobsPanel(queue) {
  const list = jobList({ queue, state: "waiting" }, "No job waits for a set time or for another try.");
  const tools = () => html("a", { href: `#/jobs${queryString({ queue })}` }, "All jobs");
  return () => panel({ id: "waiting", title: "Waiting jobs", tools: tools() }, list());
}

/** @type {(label: string, name: string, values: string[], chosen: string) => HTMLElement} */
function choice(label, name, values, chosen) {
  const options = [...new Set(["", ...values, chosen])];
  const labelled = options.map((value) => /** @type {[string, string]} */ ([value, value || "any"]));
  return field(label, select({ name }, labelled, chosen));
}

/** @returns {Page} */
export function jobsPage() {
  const list = madeFrom(FILTERS, (filters) => jobList(filters, "No job matches."));

  /** @param {Record<string, string>} values */
  function search({ queue, state, "job-name": name, key, job }) {
    if (job.trim()) return location.assign(`#/jobs/${encodeURIComponent(job.trim())}`);
    keep({ queue, state, name: name.trim(), key: key.trim(), ...firstPageOf("jobs") });
  }

  /** @type {(label: string, name: string, value?: string) => HTMLElement} */
  const text = (label, name, value) => field(label, html("input", { name, value, ...AS_TYPED }));
  const filters = () =>
    form(
      { class: "filters" },
      search,
      choice(
        "Queue",
        "queue",
        queues()
          .map(({ name }) => name)
          .sort(),
        kept("queue"),
      ),
      choice("State", "state", ["waiting", ...Object.keys(STATE_TONES)], kept("state")),
      text("Name", "job-name", kept("name")),
      text("Idempotency key", "key", kept("key")),
      text("Or a job's id", "job"),
      html("button", { class: "primary" }, "Search"),
    );
  return {
    title: "Jobs",
    view: () => [
      heading("Jobs", html("p", { class: "quiet" }, LISTED)),
      panel({ id: "jobs", title: "Newest first" }, filters(), list()()),
    ],
  };
}
