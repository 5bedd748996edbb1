(async () => {
  for (const element of document.querySelectorAll("figure")) {
    await Charts.draw(element, JSON.parse(element.firstElementChild.textContent));
  }
  document.body.dataset.drawn = "";
})();
