// Subscribes this browser to pushes, and tells it from the person's others.

import { postTo } from "./requests.js";

const [section, offer, problem] = ["push", "push-offer", "push-problem"].map((id) => document.getElementById(id));
const complain = (text) => Object.assign(problem, { textContent: text.replaceAll("`", ""), hidden: false });

async function activeWorker() {
  const registration = await navigator.serviceWorker.register("/static/push-worker.js");
  const worker = registration.active ?? registration.waiting ?? registration.installing;
  // `serviceWorker.ready` is only for a worker whose scope holds this page.
  while (!registration.active) {
    if (worker.state === "redundant") throw new Error("Its service worker did not start.");
    await new Promise((changed) => worker.addEventListener("statechange", changed, { once: true }));
  }
  return registration;
}

async function subscribe() {
  if ((await Notification.requestPermission()) !== "granted") {
    return complain("This browser blocks notifications from Lockstitch. Allow them in its site settings.");
  }
  const { pushManager } = await activeWorker();
  // One that is left from before may be bound to another key.
  await (await pushManager.getSubscription())?.unsubscribe();
  const made = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: section.dataset.key });
  const { endpoint, keys } = made.toJSON();
  const response = await postTo("/notifications/push", new URLSearchParams({ endpoint, ...keys }));
  if (response.ok) location.assign("/notifications?done=subscribe");
  else complain((await response.json()).detail);
}

async function ownRow() {
  const registration = await navigator.serviceWorker.getRegistration("/static/");
  const subscription = await registration?.pushManager.getSubscription();
  if (!subscription) return null;
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(subscription.endpoint));
  const hex = Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
  return section.querySelector(`[data-digest="${hex}"]`);
}

if (!(navigator.serviceWorker && window.PushManager)) {
  complain(isSecureContext ? "This browser cannot get pushes." : "Pushes need an https:// address.");
} else {
  const row = await ownRow();
  if (row) row.querySelector("[data-name]").textContent = "This browser";
  offer.hidden = Boolean(row);
  offer.addEventListener("click", () => subscribe().catch((error) => complain(`The browser could not subscribe. ${error.message}`)));
}
