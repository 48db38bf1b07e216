// Forms go to the JSON API without leaving the page, so a refusal costs nothing that was typed.
import { refresh } from "./live.js";
import { fill, on, request, toast } from "./page.js";
import { bodyOf, fieldsOf, isChanged } from "./values.js";

// What is typed also outlives a reload, for as long as the tab is open.
function keep(form) {
  const changed = fieldsOf(form).filter(isChanged).map((field) => [field.dataset.path, field.value]);
  try {
    sessionStorage.setItem(storageKey(form.dataset.keep), JSON.stringify(Object.fromEntries(changed)));
  } catch {
    toast("This is too long to outlive a reload of the page.");
  }
}

for (const form of document.querySelectorAll("[data-keep]")) {
  const kept = JSON.parse(sessionStorage.getItem(storageKey(form.dataset.keep)) ?? "{}");
  for (const field of fieldsOf(form)) {
    if (field.dataset.path in kept && !isChanged(field)) {
      field.value = kept[field.dataset.path];
      field.closest("details")?.setAttribute("open", "");
    }
  }
  form.addEventListener("input", () => keep(form));
}

// A file goes into the form's JSON as its name and its bytes in base64.
function attach({ files: [file], nextElementSibling: field }) {
  field.value = field.defaultValue;
  if (!file) return;
  const reader = new FileReader();
  reader.onload = () => (field.value = JSON.stringify({ name: file.name, data: reader.result.split(",")[1] ?? "" }));
  reader.readAsDataURL(file);
}
on("change", "[data-attaches]", attach);
// A file may have been chosen before this script loaded.
for (const input of document.querySelectorAll("[data-attaches]")) if (input.files.length) attach(input);

let isLeaving = false;
function leave(form, url, said) {
  sessionStorage.removeItem(storageKey(form.dataset.keep));
  if (said) sessionStorage.setItem(storageKey("toast"), said);
  isLeaving = true;
  url ? location.assign(keyed(url)) : location.replace(keyed(location.href));
}

on("click", "[data-discards]", (link) => leave(link.closest("form"), link.href));
addEventListener("pageshow", ({ persisted }) => persisted && isLeaving && location.reload());
addEventListener("beforeunload", (event) => {
  const editor = document.getElementById("editor");
  if (!isLeaving && editor && fieldsOf(editor).some(isChanged)) event.preventDefault();
});

function uploadsOf(form) {
  const body = new FormData();
  body.set("start", bodyOf(form));
  for (const input of form.querySelectorAll("[data-upload]")) {
    for (const file of input.files) {
      body.append("files", file, `${input.dataset.upload}/${file.webkitRelativePath || file.name}`);
    }
  }
  for (const file of form.querySelector("[data-sheet]")?.files ?? []) body.set("sheet", file);
  return checked(body);
}

// The server refuses too, but a browser that is still sending would not show why.
function checked(body) {
  const { mostBytes, mostFiles } = document.body.dataset;
  const files = [...body.values()].filter((each) => each instanceof File);
  if (files.length > mostFiles || files.reduce((sum, file) => sum + file.size + 500, 0) > mostBytes) {
    throw new Error(`An upload may have ${Number(mostFiles).toLocaleString("en")} files and ${mostBytes / 1e6} MB.`);
  }
  return body;
}

async function start(form) {
  const response = await request(form.dataset.post, { method: "POST", body: uploadsOf(form) });
  const { runs, group, rows, warnings } = await response.json();
  form.querySelector("[data-despite]").hidden = !warnings.length;
  if (warnings.length) throw new Error(`Nothing has been done yet.\n${warnings.join("\n")}`);
  const told = Object.entries(rows).map(([change, count]) => `${count} ${change}`);
  if (told.length) leave(form, `${rootPath}/?${new URLSearchParams({ group })}`, `Rows: ${told.join(", ")}.`);
  else leave(form, `${rootPath}/runs/${runs[0]}`, form.dataset.done);
}

// To go on despite one set of warnings is not to go on despite the next.
on("change", `[data-upload], [data-sheet], [data-path^='["urls"']`, ({ form }) => {
  form.querySelector("[data-despite] input").checked = false;
  form.querySelector("[data-despite]").hidden = true;
});

async function post(form, button) {
  const { post, then, done, submitsWith } = { ...form.dataset, ...button?.dataset };
  const body = bodyOf(form, JSON.parse(submitsWith ?? "{}"));
  const response = await request(post, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  const { changed } = await response.json().catch(() => ({}));
  leave(form, then, changed === false ? "That was so already, and nothing was recorded." : done);
}

async function submit(form, button) {
  if (form.ariaBusy || isLeaving) return;
  const problem = form.querySelector(":scope > .problem");
  if (problem) problem.hidden = true;
  try {
    form.ariaBusy = "true";
    if (form.dataset.ask) await fill(form, form.dataset.ask, { method: "POST", body: checked(new FormData(form)) });
    else await (form.dataset.post === `${rootPath}/api/uploads` ? start(form) : post(form, button));
  } catch (error) {
    if (problem) Object.assign(problem, { textContent: error.message, hidden: false }).scrollIntoView({ block: "nearest" });
    else toast(error.message);
    refresh();
  } finally {
    form.ariaBusy = null;
  }
}

// With this method, a form that is sent before this script has loaded goes nowhere.
on("submit", "form[method=dialog]", (form, event) => {
  event.preventDefault();
  submit(form, event.submitter);
});
on("click", "[data-submits-with]", (button) => submit(button.form, button));
