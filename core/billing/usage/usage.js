for (const group of document.querySelectorAll('[role="group"]')) {
  group.addEventListener("click", ({target: chosen}) => {
    if (!chosen.value) return;
    for (const button of group.children) button.ariaPressed = button === chosen;
    for (const view of document.querySelectorAll(`[data-${chosen.name}]`)) view.hidden = view.dataset[chosen.name] !== chosen.value;
  });
}
