package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/dalang/dalang/internal/testing/testbrowser"
)

// inspection holds the page in a frame. It looks, cancels the running job, picks the other one, and looks again.
// Then it narrows the window, filters, and asks for a job and of a server that are gone.
const inspection = `<iframe src="/" width="1200" height="800"></iframe><pre id="found"></pre><script>
const all = selector => [...frames[0].document.querySelectorAll(selector)], picture = () => frames[0].frames[0].document
const until = async holds => { while (!holds()) await new Promise(next => setTimeout(next, 50)) }
const look = () => found.textContent += all("#jobs tr").map(row => row.cells[0].innerText + " " + row.cells[1].innerText).join(", ") +
	"; drawn " + picture().querySelector("svg").textContent.match(/ReadText|Select|Values/) + "; injected " + all("img").length + "\n"
onload = async () => {
	await until(() => picture().querySelector("svg"))
	look()
	found.textContent += "progress " + /[1-9]/.test(all("#jobs td")[4].innerText) + "\n"
	frames[0].confirm = question => (found.textContent += question.split(",")[0] + "\n", true)
	found.textContent += "stops " + all("#jobs a").filter(link => link.tabIndex == 0).length + "\n"
	const page = picture(), box = page.querySelector("svg a")
	box.focus()
	all("button")[0].click()
	await until(() => all("button")[0].hidden)
	await until(() => picture().body.textContent.includes("cancelled: "))
	found.textContent += "kept " + (picture() == page && page.activeElement == box) + "\n"
	all("#jobs a")[0].dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowDown", bubbles: true}))
	await until(() => picture().querySelector("svg") && !picture().body.textContent.includes("ReadText"))
	look()
	const say = (...words) => found.textContent += words.join(" ") + "\n"
	say("query", picture().querySelector("details pre").textContent.includes("SELECT"))
	document.querySelector("iframe").width = 390
	say("lines", Math.max(...all("#jobs tr").map(row => row.offsetHeight)) < 40)
	Object.assign(all("#filter")[0], {value: "SUM"}).oninput()
	say("shown", all("#jobs tr").map(row => !row.hidden))
	frames[0].location.hash = "gone"
	await until(() => all("#picture")[0].hidden)
	say(all("#notice")[0].innerText)
	frames[0].fetch = () => Promise.reject()
	await until(() => all("#notice")[0].innerText.includes("does not answer"))
	say("done")
}</script>`

func TestPageInABrowser(t *testing.T) {
	h := serve(t, Options{Jobs: 2})
	h.ask("GET", h.post(`{"name": "sum",`+sum(1)[1:])+"/results", "")
	h.await(h.post(h.long("<img src=x>"))+"/report?format=text", "rows")
	h.await("/v1/jobs", `"state":"running"`)
	pages := http.NewServeMux()
	pages.Handle("/", h.Server)
	pages.HandleFunc("/inspection", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, inspection) })
	web := httptest.NewServer(pages)
	defer web.Close()
	h.want(testbrowser.Found(t, web.URL+"/inspection"),
		"<img src=x> running, sum succeeded; drawn ReadText; injected 0\nprogress true\nstops 1\n",
		"Cancel the job \"<img src=x>\"\nkept true\n<img src=x> cancelled, sum succeeded; drawn ",
		"query true\nlines true\nshown false,true\nThe server no longer has this job.\ndone")
}

func TestThePageOfAJobThatHasFailed(t *testing.T) {
	h := serve(t, Options{Jobs: 1})
	for query, parts := range map[string][]string{
		"SELEC 1": {"<!DOCTYPE", "failed: ", "<pre>SELEC 1</pre>"},
		`SELECT 1 / n FROM range(3) r(n) WHERE n::text NOT IN ('O''Brien', 'say "hi"')`: {
			`class="failed"`, "Solid red", "&#39;O&#39;&#39;Brien&#39;, &#39;say &#34;hi&#34;&#39;",
		},
	} {
		job := h.post(fmt.Sprintf(`{"operators": [{"op": "sql", "sql": %q}, {"op": "collect", "inputs": [0]}]}`, query))
		h.ask("GET", job+"/results", "")
		h.want(h.ask("GET", job+"/report?format=html", ""), parts...)
	}
}
