import { checkKey, key } from "../parts/api.js";
import { checkbox, field } from "../parts/controls.js";
import { fill, h } from "../parts/dom.js";
import { complaint } from "../parts/states.js";

export function signIn(onSignedIn, reason) {
  // With no name, the key could not reach an address even if the form were sent.
  const secret = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const stay = checkbox("Stay signed in on this device");
  const message = h("div", reason && complaint(reason));

  async function onsubmit(event) {
    event.preventDefault();
    const typed = secret.value.trim();
    try {
      // A header cannot hold other characters, such as the curly quotes that come with a careless paste.
      if (/[^ -~]/.test(typed)) throw new Error("That is not a key. Check for stray characters around it.");
      await checkKey(typed);
      key.keep(typed, stay.control.checked);
      onSignedIn({ focus: true });
    } catch (error) {
      fill(message, complaint(error.message));
      secret.select();
    }
  }

  return h("form.card.sign-in", { onsubmit },
    h("h1", "Sign in"),
    h("input", { hidden: true, autocomplete: "username", value: "API key" }), // for password managers
    field("API key", secret),
    stay,
    message,
    h("button.primary", "Sign in"),
    h("p.muted",
      "The server showed a key when it first started, unless ", h("code", "AFTERTASTE_API_KEY"), " sets one. To make another, run ",
      h("code", "aftertaste keys create"), ".",
    ),
  );
}
