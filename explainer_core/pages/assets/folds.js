// A report's pickers and folded sections.
document.addEventListener("change", ({ target }) => {
  if (!target.matches(".explainer-picker > label > select")) return;
  const choices = target.closest(".explainer-picker").querySelectorAll(":scope > .explainer-choice");
  choices.forEach((choice, at) => (choice.hidden = at !== target.selectedIndex));
});

function unfold(hash) {
  const target = document.getElementById(new URLSearchParams("id=" + hash.slice(1)).get("id"));
  let fold = target?.closest(".explainer-fold");
  if (!fold) return;
  for (; fold; fold = fold.parentElement.closest(".explainer-fold")) fold.open = true;
  target.scrollIntoView();
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest?.("a[href^='#']");
  if (link) unfold(link.getAttribute("href"));
});
addEventListener("hashchange", () => unfold(location.hash));
queue.then(() => unfold(location.hash));

const openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint.push(...document.querySelectorAll(".explainer-fold:not([open])"));
  for (const fold of openedForPrint) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of openedForPrint.splice(0)) fold.open = false;
});
