"use strict"

const [list, notice, picture, filter] = ["jobs", "notice", "picture", "filter"].map(id => document.getElementById(id))
const rows = new Map()
const bytes = new Intl.NumberFormat("en", {notation: "compact", style: "unit", unit: "byte", unitDisplay: "narrow"})
let jobs = [], answers = true, drawn = {}

// The page's own address may hold the token, which fetch refuses.
const at = path => new URL(path, location.origin + location.pathname).href
const size = n => n ? bytes.format(n).replace("BB", "GB") : ""
const nameOf = job => job.name || job.id.slice(0, 8)
const timeOf = job => new Date(job.submitted).toLocaleTimeString()
const isLive = job => ["queued", "running"].includes(job.state)
const isInFrame = job => picture.contentDocument?.URL.includes(job.id)

// A proxy may answer for a dead server, and a restarted one may refuse the token.
async function get(path) {
  const answer = await fetch(at(path), {signal: AbortSignal.timeout(10000)})
  if (!answer.ok) throw new Error(answer.statusText)
  return answer
}

function stateOf(job) {
  if (isLive(job) && !answers) return "unknown"
  return job.waits ? "waits for its reader" : job.state
}

function newRow(job) {
  const row = document.createElement("tr")
  const [link, cancel] = ["a", "button"].map(tag => document.createElement(tag))
  link.href = "#" + job.id
  link.textContent = nameOf(job)
  cancel.textContent = "Cancel"
  // A new job moves the rows, perhaps under the pointer.
  cancel.onclick = () => {
    if (confirm(`Cancel the job "${nameOf(job)}", submitted at ${timeOf(job)}?`)) {
      fetch(at(`v1/jobs/${job.id}/cancel`), {method: "POST"})
    }
  }
  for (const content of [link, "", cancel, "", "", "", "", "", "", ""]) row.insertCell().append(content)
  return row
}

function show() {
  const wanted = filter.value.trim().toLowerCase()
  const shown = jobs.filter(job => [nameOf(job), stateOf(job), job.platforms].join(" ").toLowerCase().includes(wanted))
  const chosen = location.hash ? jobs.find(job => "#" + job.id === location.hash) : shown[0]
  // Tab stops at one row, and the arrow keys reach the others.
  const stop = shown.includes(chosen) ? chosen : shown[0]
  for (const job of jobs.toReversed()) {
    if (!rows.has(job.id)) list.prepend(rows.set(job.id, newRow(job)).get(job.id))
    const row = rows.get(job.id)
    row.cells[1].textContent = stateOf(job)
    const texts = [timeOf(job), job.platforms?.join(", ") ?? "", job.rows.toLocaleString(),
      size(job.readBytes), size(job.spilledBytes), job.seconds.toFixed(1) + " s", job.activity ?? ""]
    texts.forEach((text, i) => row.cells[i + 3].textContent = text)
    Object.assign(row, {title: job.error ?? nameOf(job), ariaCurrent: job === chosen, hidden: !shown.includes(job)})
    row.dataset.state = stateOf(job)
    row.querySelector("button").hidden = !isLive(job) || !answers
    for (const control of row.querySelectorAll("a, button")) control.tabIndex = job === stop ? 0 : -1
  }
  for (const [id, row] of rows) if (!jobs.some(job => job.id === id) && rows.delete(id)) row.remove()
  notice.textContent = noticeOf(chosen)
  const hasPlan = chosen && chosen.state !== "queued" && (answers || !isLive(chosen))
  if (hasPlan && answers) draw(chosen)
  // The frame keeps the last job's plan until the next has come.
  picture.style.visibility = hasPlan && isInFrame(chosen) ? "" : "hidden"
}

function noticeOf(chosen) {
  if (!answers) return "The server does not answer."
  if (chosen) return chosen.state === "queued" ? "This job waits for its turn, and has no plan yet." : ""
  if (location.hash) return "The server no longer has this job."
  return jobs.length ? "No job matches." : "No job has been submitted."
}

async function draw(job) {
  const redrawSeconds = 2, before = drawn, path = `v1/jobs/${job.id}/report?format=html`
  if (job.id === before.id && job.state === before.state && job.seconds < before.seconds + redrawSeconds) return
  drawn = job
  if (job.id !== before.id || !isInFrame(job)) {
    picture.contentWindow.location.replace(at(path))
    return
  }
  try {
    const page = new DOMParser().parseFromString(await (await get(path)).text(), "text/html")
    if (drawn === job) patch(picture.contentDocument.body, page.body)
  } catch {
    if (drawn === job) drawn = before // so that the next refresh tries again
  }
}

// patch makes a node like another. It keeps the nodes that it can, and with them the scroll, the focus and what is open.
function patch(node, wanted) {
  if (node.nodeName !== wanted.nodeName) return node.replaceWith(wanted)
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data
    return
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "open") continue
    if (wanted.hasAttribute(name)) node.setAttribute(name, wanted.getAttribute(name))
    else node.removeAttribute(name)
  }
  const [had, children] = [node, wanted].map(parent => [...parent.childNodes])
  children.forEach((child, i) => had[i] ? patch(had[i], child) : node.append(child))
  for (const extra of had.slice(children.length)) extra.remove()
}

async function refresh() {
  try {
    jobs = (await (await get("v1/jobs")).json()).jobs
    answers = true
  } catch {
    answers = false
  }
  show()
}

list.onkeydown = event => {
  const step = {ArrowUp: -1, ArrowDown: 1}[event.key]
  const links = [...list.querySelectorAll("tr:not([hidden]) a")]
  const next = links[links.indexOf(event.target.closest("tr").querySelector("a")) + step]
  if (!next) return
  event.preventDefault()
  next.focus()
  location.replace(next.href)
}
filter.oninput = picture.onload = onhashchange = show
refresh()
setInterval(refresh, 1000)
