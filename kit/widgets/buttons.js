// Buttons with keys. A press names the screen that it was meant for, so that it cannot land on the next one.
const SETTLE_MS = 350; // nobody judges a clip sooner

function render({ model, el }) {
  el.className += " kit-buttons";
  let shownAt = 0;
  function press(button, event) {
    const isTooSoon = button.once && (event.detail > 1 || performance.now() - shownAt < SETTLE_MS);
    if (!isTooSoon) model.send({ name: button.name, screen: model.get("screen") });
  }
  function draw() {
    model.get("buttons").forEach((button, index) => {
      const element = el.children[index] ?? el.appendChild(document.createElement("button"));
      element.className = `jupyter-button widget-button${button.marked ? " mod-primary" : ""}`;
      element.textContent = button.name;
      element.setAttribute("aria-label", button.name);
      element.setAttribute("aria-disabled", Boolean(button.disabled)); // `disabled` would drop the focus, and the keys with it
      element.dataset.key = button.key.toLowerCase();
      if (button.key) element.append(Object.assign(document.createElement("kbd"), { textContent: button.key }));
      element.onclick = (event) => press(button, event);
    });
  }
  model.on("change:screen", () => { shownAt = performance.now(); });
  model.on("change:buttons", draw);
  draw();
}
export default { render };
