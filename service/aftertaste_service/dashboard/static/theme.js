// Runs before the first paint, so that a chosen theme does not flash the other one.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const other = () => ((root.dataset.theme ?? systemTheme()) === "dark" ? "light" : "dark");
  if (localStorage["aftertaste-theme"]) root.dataset.theme = localStorage["aftertaste-theme"];

  addEventListener("DOMContentLoaded", () => {
    const button = document.getElementById("theme");
    const label = () => (button.textContent = other() === "dark" ? "Dark theme" : "Light theme");
    button.onclick = () => {
      // Choosing the system's own theme goes back to following it.
      if (other() === systemTheme()) {
        delete root.dataset.theme;
        localStorage.removeItem("aftertaste-theme");
      } else {
        localStorage["aftertaste-theme"] = root.dataset.theme = other();
      }
      label();
    };
    system.addEventListener("change", label);
    label();
  });
}
