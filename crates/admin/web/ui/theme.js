// Light or dark: the system's choice until the user makes one.

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if ((localStorage.getItem("theme") ?? system) === system)
    localStorage.setItem("theme", system === "dark" ? "light" : "dark");
  else localStorage.removeItem("theme");
  applyTheme();
}
