import "./forms.js";
import "./live.js";
import "./replay.js";
import "./sentences.js";
import { dress, fill, on, toast } from "./page.js";

on("click", "button[data-theme]", (button) => {
  localStorage.setItem(storageKey("theme"), button.dataset.theme);
  document.documentElement.dataset.theme = button.dataset.theme;
});
on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("click", "dialog [data-closes]", (button) => button.closest("dialog").close());
on("change", "[data-submits]", (select) => select.form.requestSubmit());

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
}
addEventListener("click", ({ target }) => closeMenus(target.closest("summary")?.parentNode));
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    document.activeElement.closest(".menu")?.querySelector("summary").focus();
    closeMenus();
  }
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

dress(document);
document.body.dataset.ready = "";
for (const { parentNode: frame } of document.querySelectorAll(".lineage")) {
  frame.scrollLeft = (frame.scrollWidth - frame.clientWidth) / 2;
}
for (const part of document.querySelectorAll("[data-load]")) fill(part, part.dataset.load);
toast(sessionStorage.getItem(storageKey("toast")));
sessionStorage.removeItem(storageKey("toast"));
