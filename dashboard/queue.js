// A queue's own page.
import { button, change } from "./actions.js";
import { getPromptly, queuePath } from "./api.js";
import { callsPanel } from "./calls.js";
import { html } from "./dom.js";
import { examplePanel } from "./example.js";
import { failedPanel } from "./failed.js";
import { joined } from "./format.js";
import { explanations, stateBadges } from "./health.js";
import { waitingJobsPanel } from "./jobs.js";
import { describe } from "./overview.js";
import { Pager } from "./pager.js";
import { Poll } from "./poll.js";
import { postPanel } from "./post.js";
import { purgePanel } from "./purge.js";
import { schedulesPanel } from "./schedules.js";
import { sourcesPanel } from "./sources.js";
import { may, queueNamed } from "./status.js";
import { storesPanel } from "./stores.js";
import { trafficPanels } from "./traffic.js";
import { empty, heading, loaded, panel, table } from "./widgets.js";

/**
 * @import {Column, Queue} from "./openapi.js"
 * @import {View} from "./widgets.js"
 */

/** @param {string} name */
async function pause(name) {
  const { completed } = await change("POST", `${queuePath(name)}/pause`);
  const outcome = completed ? "It still accepts requests." : "A batch that did not end in time was rolled back.";
  return `Paused ${name}. ${outcome}`;
}

/** @param {string} name */
async function resume(name) {
  await change("POST", `${queuePath(name)}/resume`);
  return `Resumed ${name}.`;
}

/** @param {Queue} queue */
function pauseButton({ name, state, counted }) {
  if (!counted || !may("control")) return null;
  return state === "paused"
    ? button("Resume", () => resume(name), { "data-key": "pause", class: "primary" })
    : button("Pause", () => pause(name), { "data-key": "pause" });
}

/** @type {import("./widgets.js").Column<Column>[]} */
const COLUMNS = [
  { title: "Column", cell: ({ name }) => html("strong", {}, name) },
  { title: "Type", cell: ({ type }) => html("code", {}, type) },
  {
    title: "Use",
    cell: ({ key, required, has_default }) =>
      joined(key && "key", required ? "required" : has_default ? "has a default" : "optional"),
  },
];

/** @param {Poll<Queue>} details */
function columnsPanel(details) {
  const pager = new Pager("columns");
  const list = (/** @type {Queue} */ { columns, mode }) => {
    const none =
      columns || mode === "url" ? "The queue takes any JSON object." : "This process has not seen the queue's columns.";
    return pager.show(columns ?? [], (page) => table(COLUMNS, page, { key: ({ name }) => name, none }));
  };
  return () => panel({ id: "columns", title: "Columns", half: may("post") }, loaded(details, list));
}

/** @type {(permission: "post" | "control", view: View) => View} */
const onlyWith = (permission, view) => () => may(permission) && view();

/** @type {(name: string) => import("./widgets.js").Page} */
export function queuePage(name) {
  /** @type {Poll<Queue>} */
  const details = new Poll(() => getPromptly(queuePath(name)), 5000);
  const traffic = trafficPanels(`${queuePath(name)}/history`);
  const panels = [
    failedPanel(name),
    waitingJobsPanel(name),
    callsPanel(name),
    sourcesPanel(name),
    schedulesPanel(name),
    columnsPanel(details),
    onlyWith("post", postPanel(name, details)),
    examplePanel(details),
    storesPanel(name),
    onlyWith("control", purgePanel(name)),
  ];

  function view() {
    const queue = queueNamed(name);
    if (!queue)
      return [heading(name, null), empty(may("admin") ? "There is no such queue." : "This token has no such queue.")];
    const about = html("p", { class: "quiet" }, stateBadges(queue), joined(details.read()?.mode, describe(queue)));
    return [
      heading(name, about, pauseButton(queue)),
      html("div", { id: "explanations" }, ...explanations(queue)),
      ...traffic([queue]),
      ...panels.flatMap((each) => each()),
    ];
  }

  return { title: name, view };
}
