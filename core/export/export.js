for (const button of document.querySelectorAll("#tools, #reasoning")) {
  const folds = document.querySelectorAll("details." + button.id);
  button.hidden = folds.length === 0;
  button.title = "Open or close them all";
  button.addEventListener("click", () => {
    const open = button.getAttribute("aria-pressed") !== "true";
    button.setAttribute("aria-pressed", open);
    for (const fold of folds) fold.open = open;
  });
}

for (const link of document.querySelectorAll("#timeline a")) {
  link.addEventListener("click", () => {
    const step = document.querySelector(link.hash);
    for (const fold of [step.closest(".turn"), ...step.querySelectorAll(":scope > details")]) fold.open = true;
  });
}
