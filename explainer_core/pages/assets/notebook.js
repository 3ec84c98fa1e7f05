async function (script, charts, runtime) {
  const still = script?.previousElementSibling;
  const unpack = (text) => {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  };
  if (runtime && !window.explainerCharts) {
    document.head.append(Object.assign(document.createElement("script"), { text: await unpack(runtime) }));
  }
  await customElements.whenDefined("explainer-canvas");
  if (still?.className === "explainer-still") still.innerHTML = await unpack(charts);
}
