// What the other scripts share. HTML comes only from the server's templates, which escape all text.
import { drawEdges } from "./edges.js";

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const FULL = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", ...CLOCK });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
const TODAY = new Intl.DateTimeFormat(undefined, { ...CLOCK, second: "2-digit" });

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const found = event.target.closest?.(selector);
    if (found) handle(found, event);
  });
}

export function dress(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const isToday = moment.toDateString() === new Date().toDateString();
    const form = { full: FULL, short: isToday ? TODAY : DAY }[time.dataset.form];
    if (form) time.textContent = form.format(moment);
    time.title = moment.toString();
  }
  for (const image of root.querySelectorAll("img[data-src]")) image.src = keyed(image.dataset.src);
  root.querySelectorAll("[data-edges]").forEach(drawEdges);
}

let toastTimer;
export function toast(text, seconds = 5) {
  const box = document.getElementById("toast");
  box.textContent = text ?? "";
  clearTimeout(toastTimer);
  if (seconds) toastTimer = setTimeout(() => box.replaceChildren(), seconds * 1000);
}

// Throws an error whose message is for the user.
export async function request(url, options) {
  const response = await fetch(keyed(url), options).catch(() => {
    throw new Error("The dashboard cannot be reached. Nothing that you typed is lost; try again.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(response.status === 401 ? `${error} Sign in again in another tab.` : error);
}

const latest = new WeakMap();
export async function fill(part, url, options) {
  const result = part.querySelector("[data-result]");
  const asked = request(url, options).then((response) => response.text());
  latest.set(part, asked);
  part.ariaBusy = "true";
  const answer = await asked.catch((error) => error);
  if (latest.get(part) !== asked) return;
  part.ariaBusy = null;
  if (answer instanceof Error) {
    const said = { className: "problem", role: "alert", textContent: answer.message };
    result.replaceChildren(Object.assign(document.createElement("p"), said));
  } else {
    result.innerHTML = answer;
    dress(result);
  }
}
