// Command kfake serves franz-go's in-memory test broker on loopback until it is killed. The benchmark sets it beside
// Kohort.
package main

import (
	"flag"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	port := flag.Int("port", 0, "the port to listen on")
	flag.Parse()
	if _, err := kfake.NewCluster(kfake.Ports(*port)); err != nil {
		log.Fatal(err)
	}
	select {}
}
