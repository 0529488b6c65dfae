// Command images builds the project's images into dist, and can push them.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"berth.dev/berth/integration/internal/images"
)

func main() {
	registry := flag.String("push", "", "also push to this `registry`, such as registry.example/games")
	tag := flag.String("tag", "dev", "the tag to push")
	flag.Parse()
	log.SetFlags(0)
	ctx := context.Background()
	archives, err := images.Build(ctx, images.All...)
	if err != nil {
		log.Fatal(err)
	}
	for i, image := range images.All {
		ref := image.Ref()
		if *registry != "" {
			ref = *registry + "/" + image.Name + ":" + *tag
			if err := images.Push(ctx, image, archives[i], "docker://"+ref); err != nil {
				log.Fatal(err)
			}
		}
		fmt.Println(ref, archives[i])
	}
}
