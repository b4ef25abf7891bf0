// Move a one-time link's secret from the address bar into the form.
function takeCode() {
  if (!location.hash.startsWith("#ww_")) return;
  const field = document.querySelector("[name=code]");
  field.value = location.hash.slice(1);
  field.closest("label").hidden = true;
  history.replaceState(null, "", location.pathname + location.search);
}
takeCode();
addEventListener("hashchange", takeCode);
