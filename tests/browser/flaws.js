// Lists text below WCAG AA's contrast, controls with no name or under something, and sideways scrolling.
() => {
  const flaws = [], pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const layer of layers) Object.assign(pen, { fillStyle: layer }).fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (element) => (element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : []);
  for (const element of document.body.querySelectorAll("*")) {
    if (!element.checkVisibility() || element.closest(":disabled, [inert]")) continue;
    if ([...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) {
      const [dark, light] = [luminance(...behind(element)), luminance(getComputedStyle(element).color)].sort((a, b) => a - b);
      if ((light + 0.05) / (dark + 0.05) < 4.5) flaws.push(`low contrast: ${element.textContent}`);
    }
    if (!element.matches("button, input, select, a")) continue;
    if (!(element.textContent || element.ariaLabel || element.labels?.length)) flaws.push(`no name: ${element.outerHTML}`);
    const { x, y, width, height } = element.getBoundingClientRect(), stack = document.elementsFromPoint(x + width / 2, y + height / 2);
    if (stack.includes(element) && !element.contains(stack[0])) flaws.push(`covered: ${element.outerHTML}`);
    if (element.closest("#calls, #safety") && !stack.includes(element)) flaws.push(`out of sight: ${element.outerHTML}`);
  }
  for (const part of document.querySelectorAll("html, main")) if (part.scrollWidth > part.clientWidth) flaws.push(`too wide: ${part.tagName}`);
  return flaws;
}
