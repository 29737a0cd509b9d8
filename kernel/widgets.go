//go:build cgo

package kernel

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/jupyter"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

//go:embed widgets.js
var widgetScript string

// GoNB's comm protocol, in which each message has an address and a value.
const (
	widgetTarget   = "gonb_comm"
	openAckAddress = "#comm_open_ack"
	pingAddress    = "#heartbeat/ping"
	pongAddress    = "#heartbeat/pong"
	// promptAddress is followed by the id of an inputPrompt.
	promptAddress = "#prompt/"
	// transientScriptPrefix starts the display id under which gonbui's dom package runs its scripts.
	transientScriptPrefix = "gonb_transient_js_"
)

const (
	pongTimeout    = 500 * time.Millisecond
	connectTimeout = 5 * time.Second
)

// widgets connects gonbui's widgets and input prompts to their scripts in the front end.
type widgets struct {
	output   *publisher
	kernelID string
	activity chan struct{} // signaled by each message from a front end

	mutex sync.Mutex
	// commIDs has one comm for each browser page, with the most recently active one last.
	commIDs []string
	// values has the latest value of each address, to restore widgets after a page reload.
	values map[string]any
	// bindings has the widget scripts that this process displayed, and whether each has run.
	bindings map[string]bool

	connectMutex  sync.Mutex
	checkedInCell int // the cellNumber of the last connection check
	connected     bool

	prompt           atomic.Pointer[inputPrompt]
	promptRepeatedTo atomic.Value // the prompt id and the client session
}

func newWidgets(output *publisher, kernelID string) *widgets {
	return &widgets{
		output:   output,
		kernelID: kernelID,
		activity: make(chan struct{}, 1),
		values:   map[string]any{},
		bindings: map[string]bool{},
	}
}

func (w *widgets) listComms(target string) jupyter.Content {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	comms := jupyter.Content{}
	for _, id := range w.commIDs {
		if target == "" || target == widgetTarget {
			comms[id] = jupyter.Content{"target_name": widgetTarget}
		}
	}
	return comms
}

type commContent struct {
	ID     string `json:"comm_id"`
	Target string `json:"target_name"`
	Data   struct {
		Address string
		Value   any
		// Binding is set on a widget's initial value, to the id of its script.
		Binding string
	}
}

func (w *widgets) handleComm(message *jupyter.Message, deliver func(address string, value any)) {
	var content commContent
	_ = json.Unmarshal(message.Content, &content)               // the data of other targets has other shapes
	publish := func(messageType string, data jupyter.Content) { // fails only at shutdown
		_ = w.output.sockets.Publish(message, messageType, jupyter.Content{"comm_id": content.ID, "data": data})
	}
	reply := func(address string, value any) {
		publish("comm_msg", jupyter.Content{"address": address, "value": value})
	}
	if message.Type == "comm_open" && content.Target != widgetTarget {
		publish("comm_close", jupyter.Content{})
		return
	}

	w.mutex.Lock()
	defer w.mutex.Unlock()
	isOpen := message.Type == "comm_open" || slices.Contains(w.commIDs, content.ID)
	w.commIDs = slices.DeleteFunc(w.commIDs, func(id string) bool { return id == content.ID })
	if !isOpen || message.Type == "comm_close" {
		return
	}
	w.commIDs = append(w.commIDs, content.ID)

	address, value := content.Data.Address, content.Data.Value
	hasRun, isKnownBinding := w.bindings[content.Data.Binding]
	switch {
	case message.Type == "comm_open":
		reply(openAckAddress, true)
	case address == pingAddress:
		reply(pongAddress, true)
	case address == pongAddress:
	case strings.HasPrefix(address, promptAddress):
		reply(address, w.answerPrompt(strings.TrimPrefix(address, promptAddress), value))
	case content.Data.Binding != "" && !isKnownBinding: // the widget is from before a kernel restart
	case hasRun: // the page was reloaded, which is not an event
		reply(address, w.values[address])
	default:
		if isKnownBinding {
			w.bindings[content.Data.Binding] = true
		}
		w.values[address] = value
		deliver(address, value)
	}
	select {
	case w.activity <- struct{}{}:
	default:
	}
}

// answerPrompt passes value to the prompt with that id if it is a string, and reports whether the
// prompt is still pending.
func (w *widgets) answerPrompt(id string, value any) (isPending bool) {
	prompt := w.prompt.Load()
	if prompt == nil || prompt.id != id {
		return false
	}
	line, isLine := value.(string)
	if isLine && len(prompt.formReplies) == 0 {
		prompt.formReplies <- line
	}
	return !isLine
}

func htmlDisplay(id, markup string) wire.Display {
	return wire.Display{ID: id, Data: map[string]any{"text/html": markup}}
}

// javaScript is source code, as an argument of renderScript.
type javaScript string

// renderScript returns a script element that calls a function of widgets.js.
func (w *widgets) renderScript(function string, args ...any) string {
	encoded := make([]string, len(args))
	for i, arg := range args {
		if source, isSource := arg.(javaScript); isSource {
			encoded[i] = string(source)
		} else {
			text, _ := json.Marshal(arg) // also escapes < and > for a script element
			encoded[i] = string(text)
		}
	}
	kernelID, _ := json.Marshal(w.kernelID)
	return fmt.Sprintf("<script>(%s)(%s)?.%s(%s)</script>", widgetScript, kernelID, function, strings.Join(encoded, ", "))
}

var widgetElementPattern = regexp.MustCompile(`getElementById\("([^"]*)"\)`)

// Display implements session.FrontEnd. gonbui erases each script after running it. One that binds a
// widget is kept in the output instead, so that it runs again when the page is reloaded.
func (w *widgets) Display(d wire.Display) {
	markup, _ := d.Data["text/html"].(string)
	if strings.HasPrefix(d.ID, transientScriptPrefix) && strings.Contains(markup, widgetTarget) {
		source := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(markup), "<script>"), "</script>")
		element := widgetElementPattern.FindStringSubmatch(source)
		if element != nil && strings.Contains(source, ".newSyncedVariable(") {
			bindingID := rand.Text()
			w.mutex.Lock()
			w.bindings[bindingID] = false
			w.mutex.Unlock()
			d = htmlDisplay("", w.renderScript("bindWidget", bindingID, element[1], javaScript("() => {"+source+"\n}")))
		} else {
			d = htmlDisplay(d.ID, w.renderScript("activate")+markup)
		}
	}
	w.output.publishDisplay(d)
}

// Connect implements session.FrontEnd. It checks once in each cell, since the page may have been reloaded.
func (w *widgets) Connect() bool {
	w.connectMutex.Lock()
	defer w.connectMutex.Unlock()
	if cellNumber := w.output.snapshot().cellNumber; cellNumber != w.checkedInCell {
		w.checkedInCell = cellNumber
		w.connected = w.pingFrontEnd() || w.loadScript()
	}
	return w.connected
}

func (w *widgets) pingFrontEnd() bool {
	if len(w.activity) > 0 {
		<-w.activity
	}
	return w.publishValue(pingAddress, true, false) && w.waitForActivity(pongTimeout)
}

func (w *widgets) loadScript() bool {
	displayID := rand.Text()
	w.output.publishDisplay(htmlDisplay(displayID, w.renderScript("activate")))
	if !w.waitForActivity(connectTimeout) {
		w.output.printNote("no front end responded in %v; widgets work in JupyterLab and Notebook, with the cell in view",
			connectTimeout)
		return false
	}
	w.output.publishDisplay(htmlDisplay(displayID, ""))
	return true
}

func (w *widgets) waitForActivity(timeout time.Duration) bool {
	select {
	case <-w.activity:
		return true
	case <-time.After(timeout):
		return false
	}
}

// Send implements session.FrontEnd.
func (w *widgets) Send(address string, value any, read bool) {
	if !read {
		w.mutex.Lock()
		w.values[address] = value
		w.mutex.Unlock()
	}
	w.publishValue(address, value, read)
}

// publishValue sends to the most recently active page only, because gonbui panics on a second reply
// to a read request. It reports whether there is such a page.
func (w *widgets) publishValue(address string, value any, read bool) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.commIDs) == 0 {
		return false
	}
	_ = w.output.sockets.Publish(w.output.snapshot().request, "comm_msg", jupyter.Content{ // fails only at shutdown
		"comm_id": w.commIDs[len(w.commIDs)-1],
		"data":    jupyter.Content{"address": address, "value": value, "read_request": read},
	})
	return true
}
