// The worker for the Go libraries. Its first argument names the library, or is "copier"; ../README.md has the rest.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type options struct {
	bootstrap          []string
	group, topic, mode string
	autoCommit         bool
	// Zero stands for the library's default.
	sessionTimeout, heartbeatInterval time.Duration
}

type record struct {
	partition int32
	value     []byte
}

type library struct {
	// Runs a consumer until the context ends, then closes it.
	consume func(context.Context, options, *member) error
	// Waits until every record is acknowledged.
	produce func(options, []record) error
}

var libraries = map[string]library{
	"franz-go": {consumeFranz, produceFranz},
	"sarama":   {consumeSarama, produceSarama},
	"kafka-go": {consumeKafkaGo, produceKafkaGo},
}

// A member reports what one consumer does.
type member struct {
	name  string
	mutex sync.Mutex
	owned map[int32]bool
}

func (m *member) say(event string, words ...any) {
	fmt.Println(strings.Join(append([]string{event, m.name}, strings.Fields(fmt.Sprintln(words...))...), " "))
}

func (m *member) changeOwned(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
	m.say("owns", strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(m.owned))), "[]"))
}

func (m *member) assigned(partitions ...int32) {
	m.changeOwned(func() {
		for _, partition := range partitions {
			m.owned[partition] = true
		}
	})
}

func (m *member) revoked(partitions ...int32) {
	m.changeOwned(func() {
		for _, partition := range partitions {
			delete(m.owned, partition)
		}
	})
}

func (m *member) revokedAll() {
	m.changeOwned(func() { clear(m.owned) })
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	check(err)
	return value
}

func parseOptions(args []string) options {
	o := options{bootstrap: strings.Split(args[0], ","), group: args[1], topic: args[2], mode: args[3], autoCommit: args[4] == "auto"}
	for _, timer := range args[5:] {
		key, value, _ := strings.Cut(timer, "=")
		duration := time.Duration(number(value)) * time.Millisecond
		switch key {
		case "session.timeout.ms":
			o.sessionTimeout = duration
		case "heartbeat.interval.ms":
			o.heartbeatInterval = duration
		default:
			log.Fatalf("unknown setting: %q", key)
		}
	}
	return o
}

func main() {
	if os.Args[1] == "copier" {
		runCopier(os.Args[2:])
	}
	lib, o := libraries[os.Args[1]], parseOptions(os.Args[2:])
	leaves := map[string]func(){}
	var running sync.WaitGroup
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		switch words := strings.Fields(input.Text()); words[0] {
		case "join":
			m := &member{name: words[1], owned: map[int32]bool{}}
			ctx, cancel := context.WithCancel(context.Background())
			leaves[m.name] = func() {
				m.say("leaving")
				cancel()
			}
			m.say("joining")
			running.Go(func() {
				check(lib.consume(ctx, o, m))
				m.say("left")
			})
		case "leave":
			leaves[words[1]]()
			delete(leaves, words[1])
		case "produce":
			partitions, first := number(words[1]), number(words[2])
			records := make([]record, number(words[3]))
			for i := range records {
				records[i] = record{int32((first + i) % partitions), []byte(strconv.Itoa(first + i))}
			}
			check(lib.produce(o, records))
			fmt.Println("produced")
		default:
			log.Fatalf("unknown command: %q", input.Text())
		}
	}
	for _, leave := range leaves {
		leave()
	}
	running.Wait()
}
