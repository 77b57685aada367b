// Buttons with keys. A press names the screen that it was meant for, so that it cannot land on the next one.
const SETTLE_MS = 350; // nobody judges a clip sooner

function render({ model, el }) {
  el.className += " kit-buttons";
  let shownAt = 0;
  function press(button) {
    const isTooSoon = button.once && performance.now() - shownAt < SETTLE_MS;
    if (!button.disabled && !isTooSoon) model.send({ name: button.name, screen: model.get("screen") });
  }
  function draw() {
    const buttons = model.get("buttons");
    buttons.forEach((button, index) => {
      const element = el.children[index] ?? el.appendChild(document.createElement("button"));
      element.className = `jupyter-button widget-button${button.marked ? " mod-primary" : ""}`;
      element.textContent = button.name;
      element.setAttribute("aria-label", button.name);
      element.setAttribute("aria-disabled", Boolean(button.disabled)); // `disabled` would drop the focus, and the keys with it
      if (button.key) element.append(Object.assign(document.createElement("kbd"), { textContent: button.key.replace("Arrow", "") }));
      element.onclick = (event) => { if (!(button.once && event.detail > 1)) press(button); };
    });
  }
  function onKey(event) {
    const panel = event.target.closest?.(".kit-panel");
    if (!panel?.contains(el) || event.target.matches("input[type=text], textarea, select")) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const button = model.get("buttons").find(({ key }) => key?.toLowerCase() === event.key.toLowerCase());
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    if (!(button.once && event.repeat)) press(button);
  }
  function onPointer(event) {
    // The panel takes the focus, and JupyterLab leaves its keys alone.
    const panel = event.target.closest?.(".kit-panel");
    if (panel) Object.assign(panel, { tabIndex: 0 }).dataset.lmSuppressShortcuts = "true";
  }
  model.on("change:screen", () => { shownAt = performance.now(); });
  model.on("change:buttons", draw);
  const listeners = { keydown: onKey, pointerdown: onPointer, focusin: onPointer };
  for (const [name, listener] of Object.entries(listeners)) window.addEventListener(name, listener, true);
  draw();
  return () => { for (const [name, listener] of Object.entries(listeners)) window.removeEventListener(name, listener, true); };
}
export default { render };
