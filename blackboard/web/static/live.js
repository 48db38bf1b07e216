// Keeps the parts marked `data-live` as the server would draw them now. No form's field is in one.
import { dress, request, toast } from "./page.js";

const POLL_MS = 3000;
const REST_MS = 150;

const main = document.getElementById("main");
const drawn = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.outerHTML]));
let [isBusy, isWanted, hasFailed, isPressed] = [false, false, false, false];

function swap(fresh) {
  const old = document.getElementById(fresh.id);
  if (!old || drawn.get(fresh.id) === fresh.outerHTML || old.querySelector(".menu[open]")) return;
  drawn.set(fresh.id, fresh.outerHTML);
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  Object.assign(old.dataset, fresh.dataset);
  old.replaceChildren(...fresh.childNodes);
  dress(old);
  if (focused) {
    const isSame = (each) => (focused.href ? each.href === focused.href : each.textContent === focused.textContent);
    [...old.querySelectorAll(focused.localName)].find(isSame)?.focus({ preventScroll: true });
  }
}

const rest = () => new Promise((resolve) => setTimeout(resolve, REST_MS));

export async function refresh() {
  isWanted = true;
  if (isBusy) return;
  for (isBusy = true; isWanted; await rest()) {
    isWanted = false;
    try {
      const text = await (await request(location.href)).text();
      while (isPressed) await rest(); // or the link that is being clicked would vanish
      new DOMParser().parseFromString(text, "text/html").querySelectorAll("[data-live]").forEach(swap);
      if (hasFailed) toast("");
      hasFailed = false;
      document.dispatchEvent(new Event("refreshed"));
    } catch (error) {
      hasFailed = true;
      toast(`This page may be out of date. ${error.message}`, 0);
    }
  }
  isBusy = false;
}

addEventListener("pointerdown", ({ target, button }) => (isPressed = !button && !!target.closest("[data-live]")));
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (isPressed = false));

// A browser has few connections to one server, so a tab that is not seen keeps none.
let events;
function listen() {
  events?.close();
  if (document.hidden || !main.dataset.events) return;
  events = new EventSource(keyed(main.dataset.events));
  events.onmessage = ({ lastEventId }) => {
    main.dataset.events = main.dataset.events.replace(/\d+$/, lastEventId);
    refresh();
  };
  events.onerror = refresh;
}

if ("poll" in main.dataset || main.dataset.events) {
  listen();
  addEventListener("pagehide", () => events?.close());
  addEventListener("pageshow", ({ persisted }) => persisted && (listen(), refresh()));
  document.addEventListener("visibilitychange", () => (listen(), document.hidden || refresh()));
  setInterval(() => {
    if (events?.readyState === EventSource.CLOSED) listen();
    const isMoving = "poll" in main.dataset || document.querySelector(".flow [data-tone=working]");
    if (!document.hidden && (isMoving || hasFailed)) refresh();
  }, POLL_MS);
}
