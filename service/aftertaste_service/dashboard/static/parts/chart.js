// A figure from the server, drawn while it is on the page.
import { h } from "./dom.js";
import { failure, settled } from "./states.js";

const SOURCE = new URL("../charts.js", import.meta.url);
const PATIENCE = 1000; // with the parts of a view that are still loading
let library;

/** The library is large, so only a chart runs it, once the text around that chart has been painted. */
async function load() {
  document.head.append(h("link", { rel: "preload", as: "script", href: SOURCE, fetchPriority: "low" }));
  await Promise.race([settled(), new Promise((wake) => setTimeout(wake, PATIENCE))]);
  await painted();
  await new Promise((onload, reject) => {
    const onerror = () => reject(Object.assign(new Error("The chart library did not load."), { status: undefined }));
    document.head.append(h("script", { src: SOURCE, onload, onerror }));
  });
}

const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));

customElements.define("drawn-figure", class extends HTMLElement {
  async connectedCallback() {
    this.ariaBusy = true;
    try {
      library ??= load();
      await library;
      await painted();
      if (!this.isConnected) return;
      this.figure.layout.font.family = getComputedStyle(this).fontFamily;
      await Charts.draw(this, this.figure, this.onPick);
    } catch (error) {
      this.replaceChildren(failure(error, () => location.reload()));
    }
    this.ariaBusy = null;
  }

  disconnectedCallback() {
    window.Charts?.clear(this);
  }
});

export const chart = (figure, onPick) =>
  h("drawn-figure", { figure, onPick, style: { "min-height": `${figure.layout.height}px` } });
