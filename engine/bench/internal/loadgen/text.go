package loadgen

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// Prompts are English sentences, because random tokens route to few experts of a mixture-of-experts
// model, which makes it faster than it is on real text. Each word and punctuation mark is one token
// in common vocabularies, so lengths are accurate without the server's tokenizer.

var wordsByClass = map[string][]string{
	"PERSON": strings.Fields(`teacher doctor engineer farmer writer student manager driver artist lawyer nurse
		scientist child king queen captain officer judge pilot author editor owner worker neighbor friend visitor
		customer director leader player singer soldier mother father brother sister professor designer expert
		committee company family team council government community`),
	"THING": strings.Fields(`report letter plan bridge engine map story contract garden machine picture budget
		question answer theory method program network model system book song recipe meal boat road wall window
		computer phone camera table record policy law price market experiment result problem solution design
		schedule message account project journey election treatment medicine signal database function equation
		painting poem film game tool battery sample survey article review lesson agreement`),
	"PLACE": strings.Fields(`city village school hospital office kitchen library station airport harbor forest
		valley river mountain island factory laboratory museum theater university bank court church castle farm
		desert coast street park hotel restaurant store capital region building classroom`),
	"ADJECTIVE": strings.Fields(`new old small large careful simple difficult important strange quiet famous
		local modern ancient early final public private useful popular serious clear complete different expensive
		beautiful recent short long strong weak common rare honest busy young bright dark cold warm central
		national natural original perfect practical reliable unusual`),
	"VERB": strings.Fields(`found built described changed studied explained checked opened finished wrote
		bought sold moved improved tested reviewed shared lost remembered discussed measured compared designed
		received rejected accepted prepared published examined replaced protected ignored created delivered
		presented questioned supported followed noticed considered selected updated recorded`),
	"ADVERB": strings.Fields(`quickly slowly carefully finally often rarely quietly suddenly recently already
		never always probably clearly easily eventually gradually immediately usually simply`),
	"TIME":        strings.Fields(`morning evening night winter summer spring war storm meeting holiday weekend season`),
	"PREPOSITION": strings.Fields(`in near behind outside beside inside across around`),
	"CONJUNCTION": strings.Fields(`because although while after before when until since`),
}

var sentenceTemplates = splitTemplates(
	"The ADJECTIVE PERSON VERB the THING PREPOSITION the PLACE .",
	"During the TIME , the PERSON ADVERB VERB the ADJECTIVE THING .",
	"The PERSON VERB the THING CONJUNCTION the PERSON had VERB it .",
	"Why was the THING from the PLACE so ADJECTIVE ?",
	"It was ADJECTIVE that the PERSON and the PERSON VERB the same THING .",
	"In the ADJECTIVE PLACE , every PERSON VERB one THING , but nobody VERB the THING .",
	"Some people say that the THING is more ADJECTIVE than the THING .",
	"After the TIME , they ADVERB VERB their THING and went back to the PLACE .",
	"If the PERSON had VERB the THING , the PLACE would be ADJECTIVE today .",
	"We know little about the PERSON who VERB this ADJECTIVE THING .",
	"Please explain how the PERSON VERB the THING with only one THING .",
	"There is no THING PREPOSITION the PLACE , CONJUNCTION the PERSON VERB the last one .",
)

var tagWords = slices.Concat(
	wordsByClass["PERSON"], wordsByClass["THING"], wordsByClass["PLACE"], wordsByClass["ADJECTIVE"], wordsByClass["VERB"],
)

func splitTemplates(templates ...string) (split [][]string) {
	for _, template := range templates {
		split = append(split, strings.Fields(template))
	}
	return split
}

// generateText returns tokenCount words and punctuation marks.
func generateText(random *rand.Rand, tokenCount int) string {
	var text strings.Builder
	for tokenCount > 0 {
		template := sentenceTemplates[random.IntN(len(sentenceTemplates))]
		template = template[:min(len(template), tokenCount)]
		tokenCount -= len(template)
		for _, token := range template {
			if words := wordsByClass[token]; words != nil {
				token = words[random.IntN(len(words))]
			}
			if text.Len() > 0 && !strings.ContainsAny(token, ".,?") {
				text.WriteByte(' ')
			}
			text.WriteString(token)
		}
	}
	return text.String()
}
