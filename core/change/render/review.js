const search = document.getElementById("search");
const links = [...document.querySelectorAll("nav a")];
const fileOf = (link) => document.querySelector(link.hash);

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const link of links) {
    link.hidden = fileOf(link).hidden = !words.every((word) => link.title.toLowerCase().includes(word));
  }
  for (const folder of document.querySelectorAll("nav details")) {
    folder.hidden = !folder.querySelector("a:not([hidden])");
    folder.open = true;
  }
  document.getElementById("unmatched").hidden = links.some((link) => !link.hidden);
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

for (const link of links) {
  link.addEventListener("click", () => (fileOf(link).open = true));
}

const views = document.querySelectorAll("#unified, #split");
for (const view of views) {
  view.addEventListener("click", () => {
    document.body.classList.toggle("split", view.id === "split");
    for (const other of views) other.setAttribute("aria-pressed", other === view);
  });
}
