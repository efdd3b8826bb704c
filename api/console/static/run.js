// A run's page. The server draws it, and this puts each drawing in its place.

import { patch } from "./patch.js";
import { Stream } from "./stream.js";

const STATES = {
  reconnecting: "Reconnecting… The task goes on without this page.",
  "signed-out": "You are signed out. Open a sign-in link, then reload this page.",
};

const stream = new Stream({
  address: () => `${location.pathname}/events`,
  onState: (state) => Object.assign(document.getElementById("connection"), { textContent: STATES[state] ?? "", hidden: !STATES[state] }),
  onEvent: (html) => patch(document.getElementById("run"), html),
});

// A browser allows six connections to a host, so a tab that nobody looks at gives its own up.
const listen = () => (document.hidden ? stream.close() : stream.open());
document.addEventListener("visibilitychange", listen);
listen();
