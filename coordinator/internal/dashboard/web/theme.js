// This runs before the first paint, so that a chosen theme does not flash.
try {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
} catch {
  // Storage is turned off: follow the system.
}
