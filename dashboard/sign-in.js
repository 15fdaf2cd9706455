// The form that asks for a token.
import { button, form } from "./actions.js";
import { session, signIn } from "./api.js";
import { html } from "./dom.js";
import { messageOf } from "./format.js";
import { field } from "./widgets.js";

const MAX_TOKEN_LENGTH = 8192; // a longer one does not fit in a request's head

let problem = "";

/** @type {(values: Record<string, string>, element: HTMLFormElement) => Promise<void>} */
async function submit(values, element) {
  const token = values.token.trim();
  element.reset();
  if (token.length > MAX_TOKEN_LENGTH) problem = "That is too long to be a token.";
  else if (!/^[!-~]+$/.test(token)) problem = "A token is ASCII, without blanks.";
  else problem = await signIn(token).then(() => "", messageOf);
}

export function signInView() {
  const card = { id: "sign-in", class: "card" };
  if (session.refusal?.includes("none is configured"))
    return html(
      "div",
      card,
      html("h1", {}, "No token may read"),
      html(
        "p",
        {},
        "To use the dashboard, set admin_token in [server] or add a [token] with may = read, and reload weir.",
      ),
      button("Try again", () => location.reload()),
    );
  return form(
    card,
    submit,
    html("h1", {}, "Sign in"),
    html(
      "p",
      { class: "quiet" },
      "Give admin_token, or a token that may read. This tab keeps it until you sign out or close it.",
    ),
    field(
      "Token",
      html("input", { name: "token", type: "password", autocomplete: "current-password", required: true }),
    ),
    html("p", { class: "problem", role: "alert" }, problem),
    html("button", { class: "primary" }, "Sign in"),
  );
}
