// The page of workers, and of categories with their limits.
import { button, change } from "./actions.js";
import { get, getPromptly } from "./api.js";
import { confirmed } from "./dialog.js";
import { html } from "./dom.js";
import { count, counted, duration, excerpt, joined, NONE } from "./format.js";
import { Pager } from "./pager.js";
import { Poll } from "./poll.js";
import { may, now } from "./status.js";
import { badge, heading, loaded, panel, queueLink, table, titled } from "./widgets.js";

/**
 * @import {Category, CategoryList, Worker, WorkerList} from "./openapi.js"
 * @import {Column, Page} from "./widgets.js"
 */

/** @type {Column<Worker>[]} */
const WORKER_COLUMNS = [
  {
    title: "Worker",
    cell: ({ name, category, backend_pid }) =>
      titled(name, joined(category, backend_pid > 0 && `backend ${backend_pid}`)),
  },
  { title: "State", cell: ({ state }) => badge(state, state) },
  { title: "Queue", cell: ({ queue }) => (queue ? queueLink(queue) : NONE) },
  { title: "For", kind: "number", cell: ({ since }) => duration(Math.max(now() - Date.parse(since), 0) / 1000) },
  { title: "Batches", kind: "number", cell: ({ batches }) => count(batches) },
];

/** @type {(workers: Worker[]) => Column<Category>[]} */
const categoryColumns = (workers) => [
  { title: "Category", cell: ({ name, queues }) => titled(name, excerpt(queues.join(", "), 80) || "no queues") },
  {
    title: "Busy",
    kind: "number",
    cell: ({ name }) => count(workers.filter(({ state, category }) => state === "busy" && category === name).length),
  },
  { title: "Default", kind: "number", cell: (category) => count(category.default_workers) },
  { title: "Max", kind: "number", cell: (category) => count(category.max_workers) },
  { title: "Max active", kind: "number", cell: (category) => count(category.max_active_workers) },
];

async function restart() {
  const consequence = "Each finishes its batch and is replaced. A process of weir work exits instead.";
  if (!(await confirmed("Restart the workers of every process?", consequence, "Restart"))) return;
  await change("POST", "v1/workers/restart");
  return "Each worker is replaced after its batch.";
}

/** @returns {Page} */
export function workersPage() {
  /** @type {Poll<WorkerList>} */
  const workers = new Poll(() => getPromptly("v1/workers"), 1000);
  /** @type {Poll<CategoryList>} */
  const categories = new Poll(() => get("v1/categories"), 5000);
  const pager = new Pager("workers");
  const key = (/** @type {{name: string}} */ { name }) => name;

  function view() {
    const { items = [], processes = [] } = workers.read() ?? {};
    const about = joined(workers.value && counted(items.length, "worker"), excerpt(processes.map(key).join(", "), 200));
    const none = may("admin")
      ? "No workers now. They start when there is work."
      : "No worker is busy with your queues.";
    return [
      heading("Workers", html("p", { class: "quiet" }, about), may("admin") && button("Restart", restart)),
      panel(
        { id: "workers", title: "Of every process" },
        loaded(workers, () => pager.show(items, (page) => table(WORKER_COLUMNS, page, { key, none }))),
      ),
      panel(
        { id: "categories", title: "Categories" },
        loaded(categories, (list) => table(categoryColumns(items), list.items, { key, none: "" })),
      ),
    ];
  }

  return { title: "Workers", view };
}
