// Where a queue's rows are stored: each store and process, and the Redis servers.
import { count, joined, NONE, relativeTime, sentence } from "./format.js";
import { Pager } from "./pager.js";
import { queueNamed } from "./status.js";
import { badge, callout, panel, table, titled } from "./widgets.js";

/**
 * @import {Lane, RedisServer} from "./openapi.js"
 * @import {Column, View} from "./widgets.js"
 * @typedef {Pick<Lane, "store" | "place" | "owner" | "seen_at" | "accepted" | "pending"> & {key: string}} Place
 */

/** Adds up the lanes that have the same store and process. @type {(lanes: Lane[]) => Place[]} */
function placesOf(lanes) {
  /** @type {Map<string, Place>} */
  const places = new Map();
  for (const { store, place, owner, seen_at, accepted, pending } of lanes) {
    const key = joined(store, place, owner);
    const sum = places.get(key) ?? { key, store, place, owner, seen_at, accepted: 0, pending: 0 };
    if ((seen_at ?? "") > (sum.seen_at ?? "")) sum.seen_at = seen_at;
    places.set(key, { ...sum, accepted: sum.accepted + accepted, pending: sum.pending + pending });
  }
  return [...places.values()];
}

/** @type {Column<Place>[]} */
const PLACE_COLUMNS = [
  { title: "Store", cell: ({ store, place }) => titled(store, place) },
  { title: "Accepted", kind: "number", cell: ({ accepted }) => count(accepted) },
  { title: "Pending", kind: "number", cell: ({ pending }) => count(pending) },
  {
    title: "Process",
    kind: "prose",
    cell: ({ owner, seen_at }) => joined(owner ?? NONE, seen_at && `seen ${relativeTime(seen_at)}`),
  },
];

/** @type {Column<RedisServer>[]} */
const SERVER_COLUMNS = [
  { title: "Redis server", cell: ({ name }) => titled(name, null) },
  {
    title: "State",
    cell: ({ reachable, draining }) =>
      !reachable ? badge("unreachable", "bad") : draining ? badge("draining", "warn") : badge("in use", "good"),
  },
  { title: "Pending", kind: "number", cell: ({ pending }) => count(pending) },
];

/** @type {(name: string) => View} */
export function storesPanel(name) {
  const pager = new Pager("stores");
  return () => {
    const { lanes = [], servers, counted } = queueNamed(name) ?? {};
    const none = counted ? "Nothing is stored." : "Nothing is stored by this process.";
    const below = (/** @type {RedisServer} */ { problem }) => [problem && callout(sentence(problem), "bad")];
    return [
      servers &&
        panel(
          { id: "servers", title: "Redis" },
          table(SERVER_COLUMNS, servers, { key: (server) => server.name, none: "No servers.", below }),
        ),
      panel(
        { id: "stores", title: "Where rows are stored" },
        pager.show(placesOf(lanes), (page) => table(PLACE_COLUMNS, page, { key: ({ key }) => key, none })),
      ),
    ];
  };
}
