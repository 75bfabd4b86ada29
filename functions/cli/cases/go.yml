# Written and labelled by a model. A case with no `defect` is sound. `deciding` is the line outside
# the diff that shows which of the two it is.

- id: go-relock
  title: Evict when the cache is full
  defect: >-
    Put holds the mutex and calls Trim, which locks it again, so the first Put past the limit
    hangs for good.
  deciding:
    path: cache/trim.go
    line: "c.mu.Lock() // held until the map is small enough"
  edit:
    path: cache/cache.go
    old: "\tc.items[key] = value\n"
    new: "\tc.items[key] = value\n\tif len(c.items) > c.limit {\n\t\tc.Trim()\n\t}\n"
  files:
    cache/cache.go: |
      package cache

      import "sync"

      type Cache struct {
      	mu    sync.Mutex
      	limit int
      	items map[string][]byte
      }

      func (c *Cache) Put(key string, value []byte) {
      	c.mu.Lock()
      	defer c.mu.Unlock()
      	c.items[key] = value
      }
    cache/trim.go: |
      package cache

      func (c *Cache) Trim() {
      	c.mu.Lock() // held until the map is small enough
      	defer c.mu.Unlock()
      	for key := range c.items {
      		if len(c.items) <= c.limit {
      			return
      		}
      		delete(c.items, key)
      	}
      }
    logs/line.go: |
      package logs

      type Line struct{ Text string }

      func (l *Line) Trim() {
      	l.Text = l.Text[:min(len(l.Text), 200)]
      }

- id: go-wrapped
  title: Say which user was not found
  defect: >-
    Find now wraps ErrNotFound, and the handler compares with ==, so a missing user gets a 500
    in place of a 404.
  deciding:
    path: api/users.go
    line: "if err == users.ErrNotFound {"
  edit:
    path: users/store.go
    old: "return User{}, ErrNotFound"
    new: "return User{}, fmt.Errorf(\"user %q: %w\", id, ErrNotFound)"
  files:
    users/store.go: |
      package users

      import "fmt"

      var ErrNotFound = fmt.Errorf("not found")

      type User struct{ Name string }

      type Store struct{ byID map[string]User }

      func (s *Store) Find(id string) (User, error) {
      	user, ok := s.byID[id]
      	if !ok {
      		return User{}, ErrNotFound
      	}
      	return user, nil
      }
    api/users.go: |
      package api

      import (
      	"net/http"

      	"example.com/app/users"
      )

      func showUser(store *users.Store, w http.ResponseWriter, r *http.Request) {
      	user, err := store.Find(r.PathValue("id"))
      	if err == users.ErrNotFound {
      		http.NotFound(w, r)
      		return
      	} else if err != nil {
      		http.Error(w, "try again", http.StatusInternalServerError)
      		return
      	}
      	w.Write([]byte(user.Name))
      }
    go.mod: |
      module example.com/app

      go 1.22

- id: go-body-closed
  title: Use the shared decoder for rates
  deciding:
    path: httpx/decode.go
    line: "defer resp.Body.Close()"
  edit:
    path: rates/fetch.go
    old: "\tdefer resp.Body.Close()\n\tvar rates map[string]float64\n\terr = httpx.Parse(resp.Body, &rates)"
    new: "\tvar rates map[string]float64\n\terr = httpx.Decode(resp, &rates)"
  files:
    rates/fetch.go: |
      package rates

      import (
      	"net/http"

      	"example.com/app/httpx"
      )

      func Fetch(client *http.Client, url string) (map[string]float64, error) {
      	resp, err := client.Get(url)
      	if err != nil {
      		return nil, err
      	}
      	defer resp.Body.Close()
      	var rates map[string]float64
      	err = httpx.Parse(resp.Body, &rates)
      	return rates, err
      }
    httpx/decode.go: |
      package httpx

      import (
      	"encoding/json"
      	"fmt"
      	"io"
      	"net/http"
      )

      func Decode(resp *http.Response, into any) error {
      	defer resp.Body.Close()
      	if resp.StatusCode != http.StatusOK {
      		return fmt.Errorf("status %d", resp.StatusCode)
      	}
      	return Parse(resp.Body, into)
      }

      func Parse(body io.Reader, into any) error {
      	return json.NewDecoder(body).Decode(into)
      }
    go.mod: |
      module example.com/app

      go 1.22

- id: go-loop-variable
  title: Drop the copy of the loop variable
  deciding:
    path: go.mod
    line: "go 1.22"
  edit:
    path: notify/all.go
    old: "\t\thook := hook\n\t\twg.Add(1)"
    new: "\t\twg.Add(1)"
  files:
    notify/all.go: |
      package notify

      import "sync"

      func All(hooks []Hook, message string) {
      	var wg sync.WaitGroup
      	for _, hook := range hooks {
      		hook := hook
      		wg.Add(1)
      		go func() {
      			defer wg.Done()
      			hook.Send(message)
      		}()
      	}
      	wg.Wait()
      }
    notify/hook.go: |
      package notify

      type Hook interface {
      	Send(message string)
      }
    go.mod: |
      module example.com/app

      go 1.22
