// A figure from the server, drawn while it is on the page.
import { h } from "./dom.js";
import { failure } from "./states.js";

// The library is large, so it loads beside the first view's requests, or while a key is being typed.
const library = new Promise((onload, reject) => {
  const onerror = () => reject(Object.assign(new Error("The chart library did not load."), { status: undefined }));
  document.head.append(h("script", { src: new URL("../charts.js", import.meta.url), onload, onerror }));
});

customElements.define("drawn-figure", class extends HTMLElement {
  async connectedCallback() {
    this.ariaBusy = true;
    try {
      await library;
      // The text around a chart is painted first.
      await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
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
