// Lists the exports of Node's own modules. Run it with the usual release first, then with each other one:
//
//   rm builtins.txt; node24 builtins.mjs; node22 builtins.mjs; node26 builtins.mjs
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { builtinModules } from "node:module";

const file = new URL("builtins.txt", import.meta.url);
const release = process.versions.node.split(".")[0];
const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").map((line) => line.split(" ")) : [];
const usual = lines.filter((words) => words[0] === lines[0][0]);

for (const module of builtinModules) {
  const known = usual.find((words) => words[1] === module)?.slice(2) ?? [];
  const exported = module === "constants" ? ["default"] : Object.keys(await import(module));
  const names = exported.filter((name) => !known.includes(name));
  if (names.length > 0) appendFileSync(file, `${release} ${module} ${names.join(" ")}\n`);
}
