// MLflow shows the page from a blob in a sandboxed frame, where no relative address resolves, not even a fragment.
const framed = !["file:", "http:", "https:"].includes(location.protocol);
const byId = (id) => document.getElementById(id);

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

if (framed) {
  for (const link of document.querySelectorAll("a[href^='#']")) {
    link.onclick = (event) => {
      event.preventDefault();
      scrollBy(0, byId(link.getAttribute("href").slice(1)).getBoundingClientRect().top);
    };
  }
} else {
  for (const file of document.querySelectorAll(".file")) {
    file.replaceChildren(element("a", { href: file.textContent }, file.textContent));
  }
}
