// The first page: the traffic of all queues, and a list of them with those in trouble first.
import { keep, kept } from "./address.js";
import { html } from "./dom.js";
import { count, duration, joined, NONE } from "./format.js";
import { explanations, stateBadges, statesOf, troubleRank } from "./health.js";
import { firstPageOf, Pager } from "./pager.js";
import { may, queues } from "./status.js";
import { rateOf, trafficPanels } from "./traffic.js";
import { AS_TYPED, panel, queueLink, select, table, titled } from "./widgets.js";

/**
 * @import {Child} from "./dom.js"
 * @import {Counts, Queue} from "./openapi.js"
 */

const BY_NAME = new Intl.Collator(undefined, { numeric: true });

/** @type {(queue: Queue) => string} */
export const describe = ({ name, target, store, category }) =>
  joined(target && target !== name && `to ${target}`, store, category !== "Default" && category);

/**
 * @typedef {import("./widgets.js").Column<Queue> & {weight: (queue: Queue) => number}} Sortable
 *   the heaviest come first, and the rest by name
 */

/** @type {(title: string, value: (queue: Queue) => ?number, show?: (value: number) => Child) => Sortable} */
const numbers = (title, value, show = count) => ({
  title,
  kind: "number",
  cell: (queue) => {
    const known = value(queue);
    return known === null ? html("span", { class: "quiet" }, "unknown") : show(known);
  },
  weight: (queue) => value(queue) ?? -1,
});

/** @type {(kind: keyof Counts) => (queue: Queue) => ?number} */
const total = (kind) => (queue) => (queue.counted ? queue.counts[kind] : null);

/** Null while other processes cannot be heard. @type {(queue: Queue) => ?number} */
const refusedLately = ({ refused, backlog }) =>
  backlog === null ? null : refused.reduce((sum, each) => sum + each.count, 0);

/** @type {(value: number) => Child} */
const alarming = (value) => html("span", { class: value > 0 && "problem" }, count(value));

/** @type {Sortable} */
const BY_STATE = { title: "State", cell: stateBadges, weight: (queue) => -troubleRank(queue) };

/** @type {Sortable[]} */
const COLUMNS = [
  { title: "Queue", cell: (queue) => titled(queueLink(queue.name), describe(queue)), weight: () => 0 },
  BY_STATE,
  numbers("Accepted/s", (queue) => rateOf([queue], "accepted")),
  numbers("Refused/min", refusedLately, alarming),
  numbers("Written", total("written")),
  numbers("Pending", ({ backlog }) => backlog),
  numbers(
    "Oldest",
    ({ backlog, oldest_age }) => backlog && oldest_age,
    (age) => (age ? duration(age) : NONE),
  ),
  numbers("Delayed", total("delayed")),
  numbers("Failed", total("failed"), alarming),
];

const sortedBy = () => COLUMNS.find(({ title }) => title === kept("sort")) ?? BY_STATE;

/** @type {(title: string, isReversed?: boolean) => void} */
const sortBy = (title, isReversed) =>
  keep({
    sort: title === BY_STATE.title ? null : title,
    reversed: isReversed ? "true" : null,
    ...firstPageOf("queues"),
  });

/** A press on the heading that sorts already turns the order round. @param {Sortable} column */
function withSorting(column) {
  const isChosen = column === sortedBy();
  const isReversed = Boolean(kept("reversed"));
  const order = isReversed === (column.title === "Queue") ? "descending" : "ascending";
  const onclick = () => sortBy(column.title, isChosen && !isReversed);
  return /** @type {Sortable} */ ({ ...column, sort: { order: isChosen ? order : null, onclick } });
}

/** For screens that are too narrow for headings. */
const sortMenu = () =>
  select(
    { id: "sort", "aria-label": "Sort queues", onchange: ({ target }) => sortBy(target.value) },
    COLUMNS.map(({ title }) => [title, `Sort by ${title.toLowerCase()}`]),
    sortedBy().title,
  );

/** Those that have every word in their name, description or state. @param {string} search */
function findQueues(search) {
  const words = search.toLowerCase().split(/\s+/);
  const textOf = (/** @type {Queue} */ queue) =>
    joined(queue.name, describe(queue), ...statesOf(queue).map(({ label }) => label)).toLowerCase();
  const { weight } = sortedBy();
  const found = queues()
    .filter((queue) => words.every((word) => textOf(queue).includes(word)))
    .map((queue) => ({ queue, weight: weight(queue) }))
    .sort((a, b) => b.weight - a.weight || BY_NAME.compare(a.queue.name, b.queue.name))
    .map(({ queue }) => queue);
  return kept("reversed") ? found.reverse() : found;
}

/** @type {() => import("./widgets.js").Page} */
export function overviewPage() {
  const traffic = trafficPanels("v1/history");
  const pager = new Pager("queues");

  /** @param {{target: HTMLInputElement}} event */
  function oninput({ target }) {
    pager.index = 0;
    keep({ search: target.value });
  }

  function list() {
    const search = kept("search");
    const label = "Search queues";
    const searchField = html("input", {
      type: "search",
      "aria-label": label,
      placeholder: label,
      value: search,
      oninput,
      ...AS_TYPED,
    });
    const cure = may("admin") ? "Add a [queue] section to the configuration." : "Add one to the token's queues.";
    const none = search ? "No queue matches." : `There is no queue. ${cure}`;
    const rows = pager.show(
      findQueues(search),
      (page) =>
        table(COLUMNS.map(withSorting), page, {
          key: ({ name }) => name,
          none,
          below: (queue) => explanations(queue, 200),
        }),
      ({ name }) => name,
    );
    return panel({ id: "queues", title: "Queues", tools: [searchField, sortMenu()] }, rows);
  }

  return { title: "", view: () => [html("h1", { class: "unseen" }, "Overview"), ...traffic(queues()), list()] };
}
