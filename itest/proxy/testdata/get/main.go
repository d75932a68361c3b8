// Command get prints a URL's body, as an ordinary Go client fetches it with the bearer token in $DEMO.
package main

import (
	"errors"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	req, err := http.NewRequest(http.MethodGet, os.Args[1], nil)
	if err != nil {
		log.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv("DEMO"))
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	_, err = io.Copy(os.Stdout, res.Body)
	if err = errors.Join(err, res.Body.Close()); err != nil {
		log.Fatal(err)
	}
}
