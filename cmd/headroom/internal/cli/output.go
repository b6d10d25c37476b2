package cli

import (
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// message makes a protobuf message a result, with its zeros included.
type message struct{ proto.Message }

// messages does the same for several. Its JSON is a list even if it is nil.
type messages[M proto.Message] []M

func (all messages[M]) MarshalJSON() ([]byte, error) {
	list := make([]message, len(all))
	for i, m := range all {
		list[i] = message{m}
	}
	return display.Marshal(list)
}

func (m message) MarshalJSON() ([]byte, error) {
	if !m.ProtoReflect().IsValid() {
		return []byte("null"), nil
	}
	return protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(m.Message)
}

// column is a table's column of words, and numbers one that is aligned to the right.
func column(title string) display.Column  { return display.Column{Title: title} }
func numbers(title string) display.Column { return display.Column{Title: title, Number: true} }
