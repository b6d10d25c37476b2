package server

import (
	"cmp"
	"strconv"
)

const defaultPageSize, maxPageSize = 100, 1000

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// position reads a request's page size, and the number in its token, which is 0 on the first page.
func position(request pageRequest) (size, at int, err error) {
	at, err = strconv.Atoi(cmp.Or(request.GetPageToken(), "0"))
	if err != nil || at < 0 {
		return 0, 0, invalidf("page_token", "it is not the next_page_token of an earlier call")
	}
	return min(cmp.Or(int(request.GetPageSize()), defaultPageSize), maxPageSize), at, nil
}

// page cuts the requested page out of a list, and returns the token of the next.
func page[T any](all []T, request pageRequest) (part []T, next string, err error) {
	size, offset, err := position(request)
	if err != nil {
		return nil, "", err
	}
	part = all[min(offset, len(all)):]
	if len(part) > size {
		return part[:size], strconv.Itoa(offset + size), nil
	}
	return part, "", nil
}
