// A web channel. The server draws every item; this sends, and keeps the two lists as the stream says.

import { attachFiles, bodyOf, timeFor } from "./attach.js";
import { patch } from "./patch.js";
import { waitsForEdit } from "./requests.js";
import { Stream } from "./stream.js";

const channel = document.getElementById("channel");
const { path, topic, csrf } = channel.dataset;
const STATES = {
  reconnecting: "Reconnecting… What you have sent is safe.",
  "signed-out": "You are signed out. Sign in, then reload this page.",
  gone: "You can no longer read this.",
};
const isTouch = () => matchMedia("(pointer: coarse)").matches;
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const say = (banner, text = "") => banner.textContent !== text && Object.assign(banner, { textContent: text, hidden: !text });
const toEnd = (scroller) => (scroller.scrollTop = scroller.scrollHeight);

// Receiving

const drawn = new WeakMap();
let heardAt = 0;

function inLocalTime(html) {
  const parsed = Object.assign(document.createElement("template"), { innerHTML: html });
  for (const time of parsed.content.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const isToday = moment.toDateString() === new Date().toDateString();
    time.textContent = moment.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "short" });
  }
  return parsed.innerHTML;
}

function arrange(list, items) {
  const scroller = list.parentElement;
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 64;
  const keys = new Set(items.map(([key]) => key));
  for (const child of [...list.children]) if (!keys.has(child.dataset.key)) child.remove();
  items.forEach(([key, html], index) => {
    const item = list.querySelector(`:scope > [data-key="${key}"]`) ?? document.createElement("div");
    item.dataset.key = key;
    // What has not changed is left alone, with whatever was typed into its card.
    if (html !== null && drawn.get(item) !== html) {
      drawn.set(item, html);
      patch(item, inLocalTime(html));
    }
    if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  });
  if (atEnd) toEnd(scroller);
}

const stream = new Stream({
  address: () => `${path}/events${topic && `?topic=${topic}`}`,
  onState: (state) => say(document.getElementById("connection"), STATES[state]),
  onEvent({ panes, busy, may_write }) {
    heardAt = Date.now();
    if (may_write !== "mayWrite" in channel.dataset) return location.reload();
    document.getElementById("stop")?.toggleAttribute("hidden", !busy);
    for (const [id, items] of Object.entries(panes)) arrange(document.getElementById(id), items);
  },
});

// A browser allows six connections to a host, and a message that nobody sees should stay unread.
const listen = () => (document.hidden || !("live" in channel.dataset) ? stream.close() : stream.open());

// The server looks at a quiet channel only every two seconds, and at once for a new stream.
const hurry = () => Date.now() - heardAt > 30000 && listen();

// Sending

const complain = (from, trouble) => say(from.closest(".pane").querySelector(".dock [role=alert] p"), trouble);

async function post(from, address, fields, files) {
  let trouble = "";
  try {
    const headers = { accept: "application/json", "x-csrf-token": csrf };
    const body = bodyOf({ id: newId(), ...fields }, files);
    const response = await fetch(address, { method: "POST", headers, body, signal: timeFor(body) });
    if (!response.ok) trouble = (await response.json()).detail.replaceAll("`", "");
  } catch {
    trouble = "Lockstitch did not confirm that. It is safe to try again.";
  }
  complain(from, trouble);
  if (!trouble) hurry();
  return !trouble;
}

// A draft keeps its id until the server has confirmed it, also across a reload, so it is never stored twice.
function compose(form) {
  const box = form.elements.text;
  const name = `draft:${form.action}`;
  let sent = null;
  let turn = Promise.resolve();
  const attached = attachFiles(form, form.closest(".pane"), (refusal) => {
    complain(form, refusal);
    sent = null;
  });
  const kept = JSON.parse(sessionStorage.getItem(name));
  if (kept?.text) [box.value, sent] = [kept.text, kept.sent];

  function changed() {
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight}px`;
    if (box.value.length <= form.dataset.longest) sessionStorage.setItem(name, JSON.stringify({ text: box.value, sent }));
  }

  async function send() {
    const text = box.value;
    if (!text.trim() && !attached.files.length) return;
    if (waitsForEdit(text, form.closest(".pane"))) return;
    if (sent?.text !== text) sent = { text, id: newId() };
    changed();
    const fields = { ...sent, zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
    if (!(await attached.sendWith((files) => post(form, form.action, fields, files)))) return;
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    sent = null;
    changed();
    toEnd(form.closest(".pane").querySelector(".scroller"));
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    turn = turn.then(send);
  });
  box.addEventListener("input", changed);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || isTouch()) return;
    event.preventDefault();
    form.requestSubmit();
  });
  if (box.value) changed();
}

channel.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const { delete: message, continue: answer } = button.dataset;
  if (button.id === "stop") post(button, `${path}/threads/${topic}/stop`);
  else if (answer) post(button, `${path}/threads/${topic}/continue/${answer}`);
  else if (message && confirm("Delete this message for everyone?")) post(button, `${path}/messages/${message}/delete`);
  else if ("mention" in button.dataset) {
    const box = button.closest(".dock").querySelector("textarea");
    box.value = `${button.textContent} ${box.value}`;
    box.focus();
  }
});

// The stream redraws a card that has been decided.
channel.addEventListener("decided", (event) => {
  if ("live" in channel.dataset) event.preventDefault();
  hurry();
});
// A picture takes its room only once it has loaded.
channel.addEventListener("load", ({ target }) => {
  if (!(target instanceof HTMLImageElement)) return;
  const scroller = target.closest(".scroller");
  if (scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 64 + target.height) toEnd(scroller);
}, true);
document.addEventListener("visibilitychange", listen);
channel.querySelectorAll("form.composer").forEach(compose);
channel.querySelectorAll(".scroller").forEach(toEnd);
listen();
