// Tabs on one kernel share every widget, so each tab asks for a panel of its own. It also gives the buttons their keys.
const tab = (globalThis.kitTab ??= String(Math.random()));

function render({ model, el }) {
  // The panel takes the focus, and JupyterLab leaves its keys alone.
  Object.assign(el, { className: `${el.className} kit-panel`, tabIndex: 0 }).dataset.lmSuppressShortcuts = "true";
  el.textContent = "Waiting for the kernel…";
  let view;
  async function show(reply) {
    if (reply.tab !== tab) return;
    model.off("msg:custom", show);
    view = await model.widget_manager.create_view(await model.widget_manager.get_model(reply.panel));
    view.luminoWidget.constructor.attach(view.luminoWidget, document.body); // `el` may be off the page just now
    el.replaceChildren(view.el);
  }
  function onKey(event) {
    const { target, key } = event;
    if (!el.contains(target) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (key === "Enter" && target.closest(".kit-rater")) el.focus({ preventScroll: true }); // the next key is a label
    if (target.isContentEditable || target.matches("input[type=text], textarea, select")) return;
    const button = el.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    button.dispatchEvent(new MouseEvent("click", { detail: event.repeat ? 2 : 1 })); // a held key is a double click
  }
  model.on("msg:custom", show);
  model.send({ tab });
  window.addEventListener("keydown", onKey, true);
  return () => {
    window.removeEventListener("keydown", onKey, true);
    if (view) document.body.append(view.el); // it can only be removed from the page
    view?.remove();
  };
}
export default { render };
