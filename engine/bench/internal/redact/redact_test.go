package redact

import (
	"os"
	"testing"

	"github.com/kballard/go-shellquote"
)

func TestCommand(t *testing.T) {
	t.Setenv("USER", "llama")
	t.Chdir(t.TempDir())
	for _, dir := range []string{"private/tuned", "my models"} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for command, expected := range map[string]string{
		`env HF_TOKEN=abc123 DB_PASSWORD='two words' N=1 run`:     `env HF_TOKEN=… DB_PASSWORD=… N=1 run`,
		`run --api-key abc --hf-token=def -hft ghi --password x`:  `run --api-key … --hf-token=… -hft … --password …`,
		`sh -c 'HF_TOKEN=abc run --api-key "d e f" -n 8'`:         `sh -c HF_TOKEN=… run --api-key … -n 8`,
		`curl -u bob:pw -H 'Authorization: Bearer abc'`:           `curl -u … -H Authorization: Bearer …`,
		`curl -H 'x-api-key: abc' -d '{"api_key": "def"}'`:        `curl -H x-api-key: … -d {"api_key": …}`,
		`run https://bob:p@ss@example.com/v1/x?sig=abc`:           `run https://…@example.com/v1/x?…`,
		`run hf_0123456789abcdefghij`:                             `run …`,
		`run --max-tokens 8 --tokenizer gpt2 -n {new_tokens}`:     `run --max-tokens 8 --tokenizer gpt2 -n {new_tokens}`,
		`/opt/bin/run -m models/clients/q4.gguf --out=a/b.json`:   `run -m q4.gguf --out=b.json`,
		`./run private/tuned ../x/y ~/x/z 'my models/w.gguf'`:     `run tuned y z w.gguf`,
		`sh -c 'run -m a/q4.gguf,/b/c/q8.gguf $HOME/x/y > ./l/o'`: `sh -c run -m q4.gguf,q8.gguf y > o`,
		`run meta-llama/Llama-3.2-1B llama-3 llama.cpp`:           `run meta-llama/Llama-3.2-1B llama-3 llama.cpp`,
		`run --model llama`: `run --model llama`,
		`ssh llama@gpu run`: `ssh …@gpu run`,
	} {
		args, err := shellquote.Split(command)
		if err != nil {
			t.Fatal(err)
		}
		if got := New(nil, args).Command(args); got != expected {
			t.Errorf("%s:\n     got %s\nexpected %s", command, got, expected)
		}
	}
}

func TestText(t *testing.T) {
	t.Setenv("USER", "alice")
	t.Setenv("SERVICE_SECRET", "from-environment")
	r := New(nil, []string{"run", "--api-key", "from-command"})
	for text, expected := range map[string]string{
		"bad key from-command, or from-environment":     "bad key …, or …",
		"open /home/alice/models/w.gguf: denied, alice": "open w.gguf: denied, …",
		"12 tokens/s at 3 ns/op; unexpected token: 5":   "12 tokens/s at 3 ns/op; unexpected token: 5",
	} {
		if got := r.Text(text); got != expected {
			t.Errorf("%s:\n     got %s\nexpected %s", text, got, expected)
		}
	}
}

func TestSetting(t *testing.T) {
	t.Setenv("USER", "llama")
	for _, c := range []struct{ name, value, expected string }{
		{"model_type", "llama 7B Q4_0", "llama 7B Q4_0"},
		{"draft_model", "/home/llama/small.gguf", "small.gguf"},
		{"user", "llama", "…"},
		{"api_key", "abc", "…"},
	} {
		if got := New(nil).Setting(c.name, c.value); got != c.expected {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestModelPath(t *testing.T) {
	t.Setenv("USER", "llama")
	for model, expected := range map[string]string{
		"/home/llama/llama-3/config.json": "llama-3",
		"/models/llama/":                  "llama",
		"./clients/acme":                  "acme",
		"clients/acme/tuned":              "tuned",
		"./config.json":                   "config.json",
		"Qwen/Qwen2.5-0.5B":               "Qwen/Qwen2.5-0.5B",
	} {
		if got := ModelPath(model); got != expected {
			t.Errorf("%s: got %s, expected %s", model, got, expected)
		}
	}
}
