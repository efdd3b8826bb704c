// The web chat. The server draws every message; this sends, and puts what arrives in its place.

import { attachFiles, bodyOf, timeFor } from "./attach.js";
import { suggestCommands } from "./commands.js";
import { patch } from "./patch.js";
import { waitsForEdit } from "./requests.js";
import { Stream } from "./stream.js";

const [chat, scroller, finished, live, box, connection, problem, bar, cameBack] =
  ["chat", "scroller", "finished", "live", "text", "connection", "problem", "chat-bar", "came-back"].map((id) => document.getElementById(id));

const STATES = {
  live: "",
  reconnecting: "Reconnecting… What you have sent is safe, and its answer will go on.",
  "signed-out": "You are signed out. Open a sign-in link, then reload this page.",
  gone: "This chat no longer exists.",
};
const UNREACHABLE = "Lockstitch did not confirm that. It is safe to try again.";

const isNew = () => "new" in chat.dataset;
const isBusy = () => "busy" in chat.dataset;
const path = (rest = "") => `/chats/${chat.dataset.key}${rest}`;
// randomUUID is missing on a plain-http address.
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const toEnd = () => (scroller.scrollTop = scroller.scrollHeight);

function show(banner, text) {
  if (banner.textContent !== text) Object.assign(banner, { textContent: text, hidden: !text });
}

function keepingTheEndInView(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 48;
  change();
  if (atEnd) toEnd();
}

// A picture takes its room only once it has loaded, which pushes the end out of view.
scroller.addEventListener("load", ({ target }) => {
  if (scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 48 + target.height) toEnd();
}, true);

// Receiving

const stream = new Stream({
  address: () => path(`/events?after=${chat.dataset.cursor}`),
  onState: (state) => keepingTheEndInView(() => show(connection, STATES[state])),
  onEvent: (update) =>
    keepingTheEndInView(() => {
      finished.insertAdjacentHTML("beforeend", update.finished);
      patch(live, update.live);
      for (const id of update.cuts) document.getElementById(id)?.removeAttribute("hidden");
      chat.dataset.cursor = update.cursor;
      chat.toggleAttribute("data-busy", update.busy);
      if (update.bar) patch(bar, update.bar);
      if (update.title) showTitle(update.title);
      markWaiting(update.waits);
      returned = update.returned;
      takeBack();
      if (update.next && update.next.key !== chat.dataset.next) goOnIn(update.next);
    }),
});

const sidebarLink = () => document.querySelector("#chats [aria-current]");

function showTitle(title) {
  document.title = `${title} · Lockstitch`;
  for (const place of [document.getElementById("title"), sidebarLink()]) if (place) place.textContent = title;
}

function markWaiting(waits) {
  const mark = sidebarLink()?.nextElementSibling;
  const words = "Waiting for you";
  if (!waits) mark?.remove();
  else if (!mark) sidebarLink()?.after(Object.assign(document.createElement("span"), { className: "awaits", role: "img", ariaLabel: words, title: words }));
}

// After `/new`. What is being typed goes along.
function goOnIn({ key, address }) {
  chat.dataset.next = key;
  sending = sending.then(() => {
    const there = `draft:${address.endsWith(key) ? key : "new"}`;
    const text = [JSON.parse(sessionStorage.getItem(there))?.text, box.value].filter(Boolean).join("\n\n");
    sessionStorage.setItem(there, JSON.stringify({ text }));
    box.value = "";
    saveDraft();
    location.assign(address);
  });
}

// A browser allows six connections to a host, so a tab that nobody looks at gives its own up.
function listen() {
  if (document.hidden || isNew()) stream.close();
  else stream.open();
}

async function showEarlier(button) {
  button.disabled = true;
  const response = await fetch(path(`/earlier?through=${button.dataset.earlier}`)).catch(() => null);
  const html = response?.ok && (await response.text());
  button.disabled = false;
  if (!html) return show(problem, "Earlier messages could not be loaded. Try again, or reload the page.");
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  button.outerHTML = html;
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

// Sending

async function post(action, fields, files) {
  const body = bodyOf({ id: newId(), ...fields }, files);
  let trouble = "";
  try {
    const response = await fetch(path(action), {
      method: "POST",
      headers: { accept: "application/json", "x-csrf-token": chat.dataset.csrf },
      body,
      signal: timeFor(body),
    });
    if (!response.ok) trouble = (await response.json()).detail.replaceAll("`", "");
  } catch {
    trouble = UNREACHABLE;
  }
  show(problem, trouble);
  if (!trouble) listen();
  return !trouble;
}

async function say(text, id = newId(), files = []) {
  if (!(await post("/messages", { id, text, zone: Intl.DateTimeFormat().resolvedOptions().timeZone }, files))) return false;
  if (isNew()) becomeStoredChat(text.trim() || files.map((file) => file.name).join(", "));
  toEnd();
  return true;
}

function becomeStoredChat(text) {
  sessionStorage.removeItem(draftName());
  delete chat.dataset.new;
  saveDraft();
  history.replaceState(null, "", path());
  document.getElementById("no-chats")?.remove();
  const item = document.createElement("li");
  item.append(Object.assign(document.createElement("a"), { href: path(), ariaCurrent: "page" }));
  document.getElementById("chats").prepend(item);
  showTitle(text.trim().replace(/\s+/g, " ").replace(/^(.{79}).{2,}$/u, "$1…"));
  listen();
}

// Text leaves the box only once the server has stored it. Until then it keeps its id, also across a reload,
// so sending it again is harmless even if only the reply was lost.
let unconfirmed = null;
let sending = Promise.resolve();

function sendDraft() {
  sending = sending.then(async () => {
    const [text, ids] = [box.value, [...held]];
    if (!text.trim() && !attached.files.length) return;
    if (waitsForEdit(text, chat)) return;
    if (unconfirmed?.text !== text) unconfirmed = { text, id: newId(), key: chat.dataset.key };
    saveDraft();
    if (!(await attached.sendWith((files) => say(text, unconfirmed.id, files)))) return;
    unconfirmed = null;
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    fitBox();
    suggest();
    await letGo(ids);
    draftChanged();
  });
}

// The server keeps what came back from the queue until it has left the box again, so a closed tab loses nothing.
let returned = [];
let taken = []; // The ids of those that have been put in the box,
let held = []; // and of those that are still there.

// A command has to be sent alone, so it comes back alone, and only into an empty box.
function takeBack() {
  const fresh = returned.filter((message) => !taken.includes(message.id));
  const isPlain = (text) => !text.startsWith("/");
  const end = fresh.findIndex((message) => message.is_command);
  const next = end < 0 ? fresh : fresh.slice(0, end || 1);
  if (next.length && !unconfirmed && (!box.value.trim() || (isPlain(box.value) && !next[0].is_command))) {
    box.value = [...next.map((message) => message.text), box.value].filter((text) => text.trim()).join("\n\n");
    attached.add(next.flatMap((message) => message.files));
    for (const ids of [taken, held]) ids.push(...next.map((message) => message.id));
    fitBox();
  }
  for (const bubble of live.querySelectorAll("[data-returned]")) bubble.hidden = taken.includes(Number(bubble.dataset.returned));
  cameBack.hidden = !held.length;
}

async function letGo(ids) {
  if (ids.length && (await post("/returned", { ids }))) held = held.filter((id) => !ids.includes(id));
}

const draftName = () => `draft:${isNew() ? "new" : chat.dataset.key}`;

function saveDraft() {
  try {
    sessionStorage.setItem(draftName(), JSON.stringify({ text: box.value, kept: attached.files.filter((file) => file.key), unconfirmed, taken, held }));
  } catch {
    // The storage is full. The box still has the text.
  }
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(draftName()));
  box.value ||= draft?.text ?? "";
  attached.add(draft?.kept ?? []);
  unconfirmed = draft?.text || draft?.kept?.length ? draft.unconfirmed : null;
  [taken, held] = [draft?.taken ?? [], draft?.held ?? []];
  if (unconfirmed) chat.dataset.key = unconfirmed.key;
}

function draftChanged() {
  takeBack();
  fitBox();
}

function fitBox() {
  saveDraft();
  keepingTheEndInView(() => {
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight}px`;
  });
}

// Controls

const suggest = suggestCommands({
  box,
  list: document.getElementById("commands"),
  address: () => `/commands?chat=${chat.dataset.key}`,
  onChoice: (sends) => (sends ? sendDraft() : fitBox()),
});

const attached = attachFiles(box.closest(".composer"), chat, (refusal) => {
  show(problem, refusal);
  unconfirmed = null;
  draftEdited();
});

function draftEdited() {
  if (!box.value) unconfirmed = null;
  if (!box.value && !attached.files.some((file) => file.key)) {
    const ids = [...held];
    sending = sending.then(() => letGo(ids)).then(draftChanged);
  }
  fitBox();
}

box.addEventListener("input", draftEdited);
box.addEventListener("keydown", (event) => {
  // A touch keyboard has no Shift+Enter, so its Enter adds a line.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  sendDraft();
});

document.addEventListener("keydown", (event) => {
  const closesSomething = event.isComposing || document.querySelector(":popover-open") || event.target.form;
  if (event.key === "Escape" && !event.repeat && isBusy() && !closesSomething) post("/stop");
});

chat.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button || button.form) return;
  if (button.dataset.earlier) return showEarlier(button);
  if (button.id === "send") sendDraft();
  else if (button.id === "stop") post("/stop");
  else if (button.dataset.continue) post(`/continue/${button.dataset.continue}`);
  else if ("say" in button.dataset) say(button.textContent);
  if (button.id === "send" || !matchMedia("(pointer: coarse)").matches) box.focus();
});

document.addEventListener("visibilitychange", listen);
chat.addEventListener("decided", (event) => {
  event.preventDefault();
  listen();
});
restoreDraft();
draftChanged();
toEnd();
listen();
